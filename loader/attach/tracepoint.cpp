#include "loader/attach/links.h"

namespace probec {
namespace {

Attachment attach_perf_event(const AttachRequest& request) {
    const AttachPoint& point = request.points[0];
    return link_tracepoint(point.site->trigger.number, request.program, point.cookie());
}

Attachment attach_raw(const AttachRequest& request) {
    const std::string& name = request.points[0].site->trigger.name; // a spec's has its group too
    return link_from(
        bpf_raw_tracepoint_open(name.substr(name.find(':') + 1).c_str(), request.program));
}

} // namespace

const Mechanism mechanism::tracepoint{
    "tracepoint", BPF_PROG_TYPE_TRACEPOINT, {}, attach_perf_event};
const Mechanism mechanism::raw_tracepoint{"raw_tp", BPF_PROG_TYPE_RAW_TRACEPOINT, {}, attach_raw};

} // namespace probec
