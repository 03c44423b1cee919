#pragma once

#include "commands/trace/bpf/shared.h"
#include "commands/trace/call_table.h"
#include "commands/trace/options.h"

namespace probec {

// What the BPF program is to copy for a call.
probec_call_plan plan_call(const CallSignature& call, const CallOptions& options);
// With the kernel's offsets, but without the slot of execve.
probec_call_settings call_settings(const CallOptions& options, const btf* types);

} // namespace probec
