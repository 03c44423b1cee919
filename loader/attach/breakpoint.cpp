// Hardware breakpoints on instructions: a perf event on each online CPU, in one of its debug
// registers.
#include "loader/attach/links.h"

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
    return link_on_each_cpu(event, request.program, point.cookie());
}

} // namespace

const Mechanism mechanism::breakpoint{
    "hardware breakpoint", BPF_PROG_TYPE_PERF_EVENT, {}, attach_breakpoint};

} // namespace probec
