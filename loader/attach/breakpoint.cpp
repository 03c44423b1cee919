// Hardware breakpoints on instructions: a perf event on each online CPU, in one of its debug
// registers.
#include "loader/attach/links.h"

#include "loader/map.h"
#include <linux/hw_breakpoint.h>

namespace probec {
namespace {

Attachment attach_breakpoint(const AttachRequest& request) {
    const AttachPoint& point = request.points[0];
    perf_event_attr event{.type = PERF_TYPE_BREAKPOINT};
    event.sample_period = 1;
    event.pinned = 1;
    event.bp_type = HW_BREAKPOINT_X;
    event.bp_addr = request.addresses.require(*point.site->target, point.address);
    event.bp_len = sizeof(long);
    Attachment all;
    for (u32 cpu = 0; cpu < possible_cpus(); cpu++) {
        Attachment one = link_perf_event(event, request.program, point.cookie(), cpu);
        if (one.link)
            all.other_links.push_back(std::move(one.link));
        else if (one.error != ENODEV) // which is for an offline CPU
            return one;
    }
    return all;
}

} // namespace

const Mechanism mechanism::breakpoint{
    "hardware breakpoint", BPF_PROG_TYPE_PERF_EVENT, {}, attach_breakpoint};

} // namespace probec
