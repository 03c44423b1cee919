// What loading needs from this machine and this user.
#pragma once

#include "common/base/ints.h"

#include <optional>
#include <set>
#include <string>

namespace probec {

constexpr u32 oldest_kernel = 0x050f00; // attach cookies

struct Permissions {
    u32 kernel_version = 0;
    bool may_trace = false; // has CAP_SYS_ADMIN, or CAP_BPF and CAP_PERFMON
    bool is_admin = false;
    bool locked_down = false;
    std::optional<u64> locked_memory_limit; // in bytes
    bool forbids_perf_events = false;       // to all without CAP_SYS_ADMIN, as Debian's kernels can
};

Permissions current_permissions();
// The likely cause of an errno from bpf() or perf_event_open(), with the next step; or nothing.
std::string hint_for_refusal(int error, const Permissions& permissions);
// As fail_errno, with that hint.
[[noreturn]] void fail_for_call(const std::string& message);

// Fails with the first thing that is missing.
void check_can_trace(const std::set<std::string>& pmus);
// The type number of the "kprobe" or "uprobe" PMU.
std::optional<u32> pmu_type(const char* name);

// Raises the limits on locked memory and descriptors as far as is allowed.
void raise_limits();
// For a child, before it runs the user's command.
void restore_limits();

} // namespace probec
