#include "common/kernel/task_table.h"

#include "common/base/file.h"
#include "common/base/reader.h"
#include "common/base/text.h"
#include "common/elf/elf_file.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

// Parses a line of /proc/PID/maps: "7f00-7f10 r-xp 00026000 08:01 1234   /usr/lib/libc.so.6".
std::optional<Region> code_region(std::string_view line) {
    const auto fields = words(line);
    if (fields.size() < 6 || fields[1].find('x') == std::string_view::npos)
        return std::nullopt;
    const auto ends = split(fields[0], '-');
    return Region{
        {parse_number(ends.front(), 16).value_or(0), parse_number(ends.back(), 16).value_or(0)},
        parse_number(fields[2], 16).value_or(0),
        std::string(fields[5].begin(), line.end())};
}

Region mapped_region(Reader& reader, u16 misc) {
    constexpr size_t longest_id = 20;
    Region region;
    region.addresses.begin = reader.read<u64>();
    region.addresses.end = region.addresses.begin + reader.read<u64>();
    region.file_offset = reader.read<u64>();
    const Bytes identity = reader.take(4 + longest_id);
    if ((misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0)
        region.build_id = hex_of(identity.subspan(4, std::min<size_t>(identity[0], longest_id)));
    reader.take(2 * sizeof(u32)); // the protection and the flags
    region.path = reader.c_string();
    return region;
}

} // namespace

perf_event_attr TaskTable::event(bool with_mappings) {
    perf_event_attr event{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    event.sample_type = PERF_SAMPLE_TIME;
    event.sample_id_all = event.task = event.comm = event.comm_exec = 1;
    if (with_mappings)
        event.mmap = event.mmap2 = event.build_id = 1;
    return event;
}

void TaskTable::read_proc(bool with_mappings) {
    regions_.clear();
    names_.clear();
    for (const std::string& process : list_directory("/proc")) {
        const auto pid = parse_number(process, 10);
        if (!pid)
            continue;
        for (const std::string& thread : list_directory(fmt::format("/proc/{}/task", process)))
            if (const auto name = try_read_file(fmt::format("/proc/{}/comm", thread)))
                names_[static_cast<u32>(parse_number(thread, 10).value_or(0))] =
                    name->substr(0, name->size() - 1);
        const std::string maps =
            with_mappings ? try_read_file(fmt::format("/proc/{}/maps", process)).value_or("") : "";
        for (const std::string_view line : split(maps, '\n'))
            if (auto region = code_region(line))
                add_region(static_cast<u32>(*pid), std::move(*region));
    }
}

void TaskTable::add_region(u32 pid, Region region) {
    auto& owned = regions_[pid];
    if (!owned || owned.use_count() > 1)
        owned = owned ? std::make_shared<Regions>(*owned) : std::make_shared<Regions>();
    const Range range = region.addresses;
    for (auto old = owned->upper_bound(range.begin);
         old != owned->end() && old->second.addresses.begin < range.end;) {
        Region before = old->second;
        if (Region& after = old->second; after.addresses.end > range.end) {
            after.file_offset += range.end - std::exchange(after.addresses.begin, range.end);
            old = owned->end();
        } else {
            old = owned->erase(old);
        }
        before.addresses.end = range.begin;
        if (before.addresses.begin < range.begin)
            owned->emplace(range.begin, std::move(before));
    }
    owned->emplace(range.end, std::move(region));
}

// A task runs briefly after its PERF_RECORD_EXIT, and its process's other threads for longer, so
// its entries are dropped only after many later exits.
void TaskTable::note_exit(u32 tid) {
    constexpr size_t remembered = 4096;
    exited_.push_back(tid);
    if (exited_.size() <= remembered)
        return;
    const u32 oldest = exited_.front();
    exited_.pop_front();
    if (!is_directory(fmt::format("/proc/{}", oldest)) &&
        std::ranges::count(exited_, oldest) == 0) {
        names_.erase(oldest);
        regions_.erase(oldest);
    }
}

void TaskTable::apply(Bytes record) {
    Reader reader(record, "a record of perf's");
    const auto header = reader.read<perf_event_header>();
    const auto pid = reader.read<u32>();
    const auto other = reader.read<u32>(); // the TID; for a fork or an exit, the parent's PID
    if (header.type == PERF_RECORD_MMAP2) {
        add_region(pid, mapped_region(reader, header.misc));
    } else if (header.type == PERF_RECORD_COMM) {
        names_[other] = reader.c_string();
        if ((header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0)
            regions_.erase(pid);
    } else if (header.type == PERF_RECORD_FORK) {
        const auto tid = reader.read<u32>();
        names_[tid] = name_of(reader.read<u32>());
        if (pid != other)
            regions_[pid] = std::shared_ptr(regions_[other]);
    } else if (header.type == PERF_RECORD_EXIT) {
        note_exit(reader.read<u32>());
    }
}

std::string TaskTable::name_of(u32 tid) const {
    const auto found = names_.find(tid);
    return found != names_.end() ? found->second : "";
}

const Region* TaskTable::region_at(u32 pid, u64 address) const {
    const auto process = regions_.find(pid);
    if (process == regions_.end() || !process->second)
        return nullptr;
    const auto found = process->second->upper_bound(address);
    return found != process->second->end() && found->second.addresses.contains(address)
               ? &found->second
               : nullptr;
}

} // namespace probec
