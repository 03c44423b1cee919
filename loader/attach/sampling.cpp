// libbpf's perf_event sections: a program on the samples of a counter, on each online CPU.
#include "loader/attach/links.h"
#include "loader/perf_event.h"

namespace probec {
namespace {

Attachment attach_to_samples(const AttachRequest& request) {
    constexpr u64 usual_hertz = 99;
    const AttachPoint& point = request.points[0];
    const Trigger& trigger = point.site->trigger;
    auto event = perf_event_named(trigger.name);
    if (!event)
        return {{}, ENOENT};
    event->freq = 1;
    event->sample_freq = trigger.number != 0 ? trigger.number : usual_hertz;
    return link_on_each_cpu(*event, request.program, point.cookie());
}

} // namespace

const Mechanism mechanism::sampling{"perf event", BPF_PROG_TYPE_PERF_EVENT, {}, attach_to_samples};

} // namespace probec
