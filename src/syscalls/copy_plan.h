#pragma once

#include "syscalls/bpf/shared.h"
#include "syscalls/call_table.h"
#include "syscalls/options.h"

namespace probec {

// What the BPF program is to copy for a call.
probec_call_plan plan_call(const CallSignature& call, const CallOptions& options);
// With the kernel's offsets, but without the slot of execve.
probec_call_settings call_settings(const CallOptions& options, const btf* types);

} // namespace probec
