#include "loader/session/perf_buffers.h"

#include "common/base/error.h"
#include "common/base/reader.h"
#include "common/base/text.h"
#include "common/kernel/task_table.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr u64 least_bytes = 256 << 10;

} // namespace

PerfBuffers::Source& PerfBuffers::add(Source source) {
    source.ring = PerfRing::open(source.event, source.cpu, source.bytes);
    return sources_.emplace_back(std::move(source));
}

u32 PerfBuffers::index_of(const Channel& channel) {
    if (std::ranges::count(channels_, channel.name, &Channel::name) == 0)
        channels_.push_back(channel);
    return static_cast<u32>(std::ranges::find(channels_, channel.name, &Channel::name) -
                            channels_.begin());
}

PerfBuffers::Source& PerfBuffers::output_for(const perf_event_attr& event, u32 channel, u32 cpu) {
    for (Source& source : sources_)
        if (source.channel == channel && source.cpu == cpu)
            return source;
    perf_event_attr output = event;
    output.sample_period = 1;
    output.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
    return add({output, cpu, std::max(buffer_bytes_ / possible_cpus(), least_bytes), channel});
}

void PerfBuffers::connect(const Map& map, const std::vector<u32>& slots, const std::string& event,
                          const Channel& channel) {
    const auto attributes = perf_event_named(event);
    if (!attributes) {
        const std::string hint = suggest(event, perf_event_names());
        fail(fmt::format("there is no event '{}'", event),
             hint.empty() ? "name one first, as in -e bpf-output/name=NAME/" : hint);
    }
    for (const u32 cpu : slots) {
        if (cpu >= possible_cpus())
            continue;
        if (event == "bpf-output") {
            Source& source = output_for(*attributes, index_of(channel), cpu);
            source.maps.push_back(map);
            if (const int fd = source.ring ? source.ring->descriptor() : -1; fd >= 0)
                set_entry(map, &cpu, &fd);
            continue;
        }
        const int fd = counters_.emplace_back(open_perf_event(*attributes, cpu)).get();
        if (fd >= 0)
            set_entry(map, &cpu, &fd);
        else if (errno != ENODEV)
            fail_errno(fmt::format("cannot count '{}' on this machine", event),
                       "choose a software event, such as cpu-clock");
    }
}

void PerfBuffers::watch_tasks(bool with_mappings) {
    for (u32 cpu = 0; cpu < possible_cpus(); cpu++)
        add({TaskTable::event(with_mappings), cpu, 2 * least_bytes});
}

bool PerfBuffers::revive(Timeline& timeline) {
    bool any = false;
    for (Source& source : sources_) {
        if (source.ring && source.ring->is_alive())
            continue;
        auto ring = PerfRing::open(source.event, source.cpu, source.bytes);
        if (!ring)
            continue;
        const int fd = ring->descriptor();
        for (const Map& map : source.maps)
            set_entry(map, &source.cpu, &fd);
        read(source, timeline);
        lost_before_ += lost_by(source);
        source.lost = 0;
        source.ring = std::move(ring);
        revived_cpus_.insert(source.cpu);
        any = true;
    }
    return any;
}

u64 PerfBuffers::lost_by(const Source& source) {
    return source.channel && source.ring ? std::max(source.lost, source.ring->lost()) : 0;
}

u64 PerfBuffers::lost() const {
    u64 all = lost_before_;
    for (const Source& source : sources_)
        all += lost_by(source);
    return all;
}

void PerfBuffers::read(Timeline& timeline) {
    for (Source& source : sources_)
        read(source, timeline);
}

void PerfBuffers::read(Source& source, Timeline& timeline) {
    if (source.ring)
        source.ring->read([&](Bytes record) {
            Reader reader(record, "a record of perf's");
            const auto type = reader.read<perf_event_header>().type;
            probec_record header{.cpu = source.cpu, .context = PROBEC_CONTEXT_UNKNOWN};
            if (!source.channel) {
                header.kind = PROBEC_RECORD_TASK;
                header.time = reader.seek(record.size() - sizeof(u64)).read<u64>();
                timeline.add(header, record);
            } else if (type == PERF_RECORD_LOST) {
                source.lost += reader.seek(reader.offset() + sizeof(u64)).read<u64>();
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

std::vector<int> PerfBuffers::descriptors() const {
    std::vector<int> all;
    all.reserve(sources_.size());
    for (const Source& source : sources_)
        if (source.ring)
            all.push_back(source.ring->descriptor());
    return all;
}

} // namespace probec
