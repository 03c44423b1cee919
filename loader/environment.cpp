#include "loader/environment.h"

#include "common/arch/arch.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kernel/facts.h"
#include "common/kernel/running.h"
#include "common/kernel/version.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace probec {
namespace {

constexpr u32 memory_cgroup_accounting = 0x050b00; // from 5.11, RLIMIT_MEMLOCK does not limit BPF
constexpr const char* use_sudo =
    "run it with sudo; 'explain', 'list' and 'compile' need no privilege";

constexpr std::array raised_resources{RLIMIT_MEMLOCK, RLIMIT_NOFILE};
std::array<std::optional<rlimit>, raised_resources.size()> original_limits;

bool has_capability(unsigned number) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[number / 32].effective >> number % 32 & 1) != 0;
}

} // namespace

Permissions current_permissions() {
    Permissions now{running_version_code()};
    now.is_admin = has_capability(CAP_SYS_ADMIN);
    now.may_trace = now.is_admin || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
    now.locked_down =
        try_read_file("/sys/kernel/security/lockdown").value_or("").find("[confidentiality]") !=
        std::string::npos;
    now.forbids_perf_events =
        parse_number(trim(try_read_file("/proc/sys/kernel/perf_event_paranoid").value_or(""))) > 2;
    if (rlimit limit{}; getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        now.locked_memory_limit = limit.rlim_cur;
    return now;
}

std::string oldest_kernel() {
    const u32 version = host_arch().kernel.oldest_version;
    return fmt::format("{}.{}", version >> 16, version >> 8 & 0xff);
}

bool is_too_old(const Permissions& permissions) {
    return permissions.kernel_version < host_arch().kernel.oldest_version;
}

std::string hint_for_refusal(int error, const Permissions& permissions) {
    if (error == EMFILE)
        return "each site takes a descriptor: raise the limit with 'ulimit -Hn', or narrow the "
               "probe";
    if (error == ENFILE)
        return "the machine is out of descriptors: raise fs.file-max, or narrow the probe";
    if (error == ENOMEM)
        return "the kernel is short of memory: lower --buffer-size or the size of the script's "
               "maps";
    if (error != EPERM && error != EACCES)
        return is_too_old(permissions) ? "probec needs Linux " + oldest_kernel() + " or later" : "";
    if (!permissions.may_trace)
        return use_sudo;
    if (permissions.locked_down)
        return "kernel lockdown forbids probes: boot without lockdown=confidentiality";
    if (permissions.locked_memory_limit && permissions.kernel_version < memory_cgroup_accounting)
        return fmt::format("the locked-memory limit is {} KiB and could not be raised: run "
                           "'ulimit -l unlimited' as root first",
                           *permissions.locked_memory_limit >> 10);
    if (!permissions.is_admin && permissions.forbids_perf_events)
        return "run it with sudo, or after 'sysctl kernel.perf_event_paranoid=2'";
    if (!permissions.is_admin)
        return "this kernel wants CAP_SYS_ADMIN for probes: run it with sudo";
    return "a container or a security policy may forbid this: run it as root on the host";
}

void fail_for_call(const std::string& message) {
    const int cause = errno;
    fail(fmt::format("{}: {}", message, errno_text(cause)),
         hint_for_refusal(cause, current_permissions()));
}

std::optional<u32> pmu_type(const char* name) {
    const auto text = try_read_file(fmt::format("/sys/bus/event_source/devices/{}/type", name));
    const auto type = parse_number(trim(text.value_or("")));
    return type ? std::optional(static_cast<u32>(*type)) : std::nullopt;
}

std::optional<Diagnostic> coarse_clock() {
    if (!try_read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource")
             .value_or("")
             .ends_with("jiffies\n"))
        return std::nullopt;
    return diagnose(
        "the kernel's clock advances only at timer ticks, so times and durations are whole ticks, "
        "and events within one tick may be out of order",
        "build the kernel with CONFIG_ACPI, by which it finds the HPET");
}

void check_can_trace(const std::set<std::string>& pmus) {
    const Permissions now = current_permissions();
    if (!now.may_trace)
        fail("tracing needs root's privileges", use_sudo);
    // A distribution may have backported what probec needs.
    if (is_too_old(now) && !running_kernel().has(Feature::AttachCookies))
        fail(fmt::format("Linux {} is too old: its BPF has no attach cookies", kernel_release()),
             hint_for_refusal(EINVAL, now));
    for (const std::string& pmu : pmus)
        if (!pmu_type(pmu.c_str()))
            fail(fmt::format("this kernel has no {}s", pmu),
                 fmt::format(
                     "boot one built with CONFIG_{}PROBE_EVENTS, as distributions' kernels are",
                     pmu == "kprobe" ? 'K' : 'U'));
    if (now.locked_down)
        fail("the kernel is locked down", hint_for_refusal(EPERM, now));
}

void raise_limits() {
    for (size_t i = 0; i < raised_resources.size(); i++) {
        rlimit limit{};
        if (original_limits[i] || getrlimit(raised_resources[i], &limit) != 0)
            continue;
        original_limits[i] = limit;
        const rlim_t most = raised_resources[i] == RLIMIT_NOFILE
                                ? std::max<rlim_t>(limit.rlim_max, rlim_t{1} << 18)
                                : RLIM_INFINITY;
        for (const rlimit wanted : {rlimit{most, most}, rlimit{limit.rlim_max, limit.rlim_max}})
            if (setrlimit(raised_resources[i], &wanted) == 0)
                break;
    }
}

void restore_limits() {
    for (size_t i = 0; i < raised_resources.size(); i++)
        if (const auto& limit = original_limits[i])
            setrlimit(raised_resources[i], &*limit);
}

} // namespace probec
