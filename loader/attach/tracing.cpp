// tp_btf, fentry and fexit: BPF_PROG_TYPE_TRACING programs, given their target's BTF ID at load.
#include "loader/attach/links.h"

namespace probec {
namespace {

Attachment attach_tracing(const AttachRequest& request) {
    return link_from(bpf_raw_tracepoint_open(nullptr, request.program));
}

Attachment attach_with_cookie(const AttachRequest& request) {
    const AttachPoint& point = request.points[0];
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.tracing.cookie = point.cookie();
    return link_from(bpf_link_create(request.program, 0, point.mechanism->attach_type, &options));
}

// A section of libbpf's has no cookie, so it also works on kernels that have none for trampolines.
Attachment attach_trampoline(const AttachRequest& request) {
    return request.points[0].trampoline ? attach_with_cookie(request) : attach_tracing(request);
}

} // namespace

const Mechanism mechanism::tp_btf{"tp_btf", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP,
                                  attach_tracing};
const Mechanism mechanism::fentry{"fentry", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY,
                                  attach_trampoline};
const Mechanism mechanism::fexit{"fexit", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT,
                                 attach_trampoline};

} // namespace probec
