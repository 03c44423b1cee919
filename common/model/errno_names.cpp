#include "common/model/errno_names.h"

#include "common/base/error.h"

#include <cerrno>
#include <cstring>

namespace probec {
namespace {

struct KernelErrno {
    u64 number;
    const char* name;
    const char* description;
};

// Kernel-internal errnos, from include/linux/errno.h. libc has no names for them; probes see them.
constexpr KernelErrno kernel_errnos[] = {
    {512, "ERESTARTSYS", "Restarts if the handler has SA_RESTART"},
    {513, "ERESTARTNOINTR", "Restarts"},
    {514, "ERESTARTNOHAND", "Restarts unless a handler runs"},
    {515, "ENOIOCTLCMD", "No such ioctl"},
    {516, "ERESTART_RESTARTBLOCK", "Goes on in restart_syscall unless a handler runs"},
    {517, "EPROBE_DEFER", "The driver wants to be probed later"},
    {524, "ENOTSUPP", "Not supported"},
    {529, "EIOCBQUEUED", "Queued"},
};

} // namespace

std::string errno_name(u64 number) {
    for (const KernelErrno& known : kernel_errnos)
        if (known.number == number)
            return known.name;
    const char* name = strerrorname_np(static_cast<int>(number));
    return name != nullptr ? name : std::to_string(number);
}

std::string errno_description(u64 number) {
    for (const KernelErrno& known : kernel_errnos)
        if (known.number == number)
            return known.description;
    return errno_text(static_cast<int>(number));
}

std::optional<u64> errno_number(std::string_view name) {
    if (name == "EWOULDBLOCK" || name == "ENOTSUP")
        return name == "ENOTSUP" ? ENOTSUP : EWOULDBLOCK;
    for (u64 number = 1; number <= std::rbegin(kernel_errnos)->number; number++)
        if (errno_name(number) == name)
            return number;
    return std::nullopt;
}

} // namespace probec
