// Input that exceeds these limits is refused. docs/limits.md lists them for users.
#pragma once

#include "common/base/ints.h"

namespace probec::limits {

constexpr size_t script_bytes = size_t{16} << 20;
constexpr size_t macro_tokens = 8'000'000;
constexpr size_t compiler_bytes = size_t{2} << 30;
constexpr size_t object_bytes = size_t{128} << 20;
constexpr size_t spec_bytes = 16384;
constexpr size_t arguments = 128;
constexpr size_t handler_arguments = 16;
constexpr size_t probe_variables = 64; // a bit each in the handler's `err`
constexpr size_t argument_steps = 32;
constexpr size_t sites = 20000;
constexpr size_t callee_sites = 2000; // of snoop --calls
constexpr size_t copy_bytes = 4096;
constexpr size_t default_string_bytes = 255;
constexpr size_t string_bytes = 4096;
constexpr size_t payload_bytes = 30000; // below the kernel's 32 KiB for a per-CPU map value
constexpr size_t expression_nodes = 1000;
constexpr size_t condition_nodes = 200;
constexpr size_t groups = 8;               // expressions of --by
constexpr size_t stack_frames = 127;       // the kernel's default for perf_event_max_stack
constexpr size_t traced_steps = 1'000'000; // of one call, for `why`
constexpr size_t user_stack_bytes = 65536;

} // namespace probec::limits
