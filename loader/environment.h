// The capabilities, resource limits and kernel support that loading BPF programs needs.
#pragma once

#include "common/base/error.h"
#include "common/base/ints.h"

#include <optional>
#include <set>
#include <string>

namespace probec {

struct Permissions {
    u32 kernel_version = 0;
    bool may_trace = false; // has CAP_SYS_ADMIN, or CAP_BPF and CAP_PERFMON
    bool is_admin = false;
    bool locked_down = false;
    std::optional<u64> locked_memory_limit; // in bytes
    bool forbids_perf_events = false;       // perf_event_paranoid > 2: needs CAP_SYS_ADMIN
};

Permissions current_permissions();
// Such as "5.15": the oldest Linux that probec can run on, with this processor.
std::string oldest_kernel();
bool is_too_old(const Permissions& permissions);
// The likely cause of an errno from bpf() or perf_event_open(), and the fix. Empty if unknown.
std::string hint_for_refusal(int error, const Permissions& permissions);
// As fail_errno, with hint_for_refusal() as the note.
[[noreturn]] void fail_for_call(const std::string& message);

// Fails if the user lacks the capabilities, one of `pmus` is missing, or lockdown forbids probes.
void check_can_trace(const std::set<std::string>& pmus);
// A warning if the kernel's clock advances only at timer ticks.
std::optional<Diagnostic> coarse_clock();
// The perf_event_attr.type of the "kprobe" or "uprobe" PMU.
std::optional<u32> pmu_type(const char* name);

// Raises RLIMIT_MEMLOCK and RLIMIT_NOFILE as far as is allowed.
void raise_limits();
// Undoes raise_limits() in the child that is about to exec the user's command.
void restore_limits();

} // namespace probec
