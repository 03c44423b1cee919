#pragma once

#include "commands/trace/bpf/shared.h"
#include "commands/trace/call_table.h"
#include "commands/trace/options.h"

namespace probec {

// What the BPF program is to copy for a call.
probec_call_plan plan_call(const CallSignature& call, const CallOptions& options);
// The BPF program's settings, with struct offsets from BTF. The caller sets execve_slot.
probec_call_settings call_settings(const CallOptions& options, const btf* types);

} // namespace probec
