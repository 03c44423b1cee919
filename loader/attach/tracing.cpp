// tp_btf, fentry and fexit: BPF_PROG_TYPE_TRACING programs, given their target's BTF ID at load.
#include "loader/attach/links.h"

namespace probec {
namespace {

Attachment attach_tracing(const AttachRequest& request) {
    return link_from(bpf_raw_tracepoint_open(nullptr, request.program));
}

} // namespace

const Mechanism mechanism::tp_btf{"tp_btf", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP,
                                  attach_tracing};
const Mechanism mechanism::fentry{"fentry", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY,
                                  attach_tracing};
const Mechanism mechanism::fexit{"fexit", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, attach_tracing};

} // namespace probec
