#include "tracer/channels.h"

#include "base/error.h"
#include "base/reader.h"
#include "base/text.h"
#include "kernel/task_table.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr u64 least_bytes = 256 << 10;

} // namespace

// -1 for a CPU that is offline.
int Channels::output_for(const perf_event_attr& event, const std::string& name, u32 cpu) {
    if (std::ranges::count(names_, name) == 0)
        names_.push_back(name);
    const auto channel = static_cast<u32>(std::ranges::find(names_, name) - names_.begin());
    for (const Source& source : sources_)
        if (source.channel == channel && source.ring.cpu() == cpu)
            return source.ring.descriptor();
    perf_event_attr output = event;
    output.sample_period = 1;
    output.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
    auto ring = PerfRing::open(output, cpu, std::max(buffer_bytes_ / possible_cpus(), least_bytes));
    return ring ? sources_.emplace_back(Source{std::move(*ring), channel}).ring.descriptor() : -1;
}

void Channels::connect(const Map& map, const std::vector<u32>& slots, const std::string& event,
                       const std::string& name) {
    const auto attributes = perf_event_named(event);
    if (!attributes) {
        const std::string hint = suggest(event, perf_event_names());
        fail(fmt::format("there is no event '{}'", event),
             hint.empty() ? "name one first, as in -e bpf-output/name=NAME/" : hint);
    }
    for (const u32 cpu : slots) {
        if (cpu >= possible_cpus())
            continue;
        const int fd = event == "bpf-output"
                           ? output_for(*attributes, name, cpu)
                           : counters_.emplace_back(open_perf_event(*attributes, cpu)).get();
        if (fd >= 0)
            set_entry(map, &cpu, &fd);
        else if (errno != ENODEV)
            fail_errno(fmt::format("cannot count '{}' on this machine", event),
                       "choose a software event, such as cpu-clock");
    }
}

void Channels::watch_tasks(bool with_mappings) {
    for (u32 cpu = 0; cpu < possible_cpus(); cpu++)
        if (auto ring = PerfRing::open(TaskTable::event(with_mappings), cpu, 2 * least_bytes))
            sources_.push_back({std::move(*ring)});
}

void Channels::read(Timeline& timeline) {
    for (Source& source : sources_)
        source.ring.read([&](Bytes record) {
            Reader reader(record, "a record of perf's");
            const auto type = reader.read<perf_event_header>().type;
            probec_record header{.cpu = source.ring.cpu(), .context = PROBEC_CONTEXT_UNKNOWN};
            if (!source.channel) {
                header.kind = PROBEC_RECORD_TASK;
                header.time = reader.seek(record.size() - sizeof(u64)).read<u64>();
                timeline.add(header, record);
            } else if (type == PERF_RECORD_LOST) {
                lost_ += reader.seek(reader.offset() + sizeof(u64)).read<u64>();
            } else if (type == PERF_RECORD_SAMPLE) {
                header.kind = PROBEC_RECORD_OUTPUT;
                header.site = *source.channel;
                header.pid = reader.read<u32>();
                header.tid = reader.read<u32>();
                header.time = reader.read<u64>();
                timeline.add(header, reader.take(reader.read<u32>()));
            }
        });
}

std::vector<int> Channels::descriptors() const {
    std::vector<int> all;
    all.reserve(sources_.size());
    for (const Source& source : sources_)
        all.push_back(source.ring.descriptor());
    return all;
}

} // namespace probec
