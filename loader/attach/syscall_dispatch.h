// Runs the programs for `syscalls:` tracepoints as tail calls from `raw_syscalls:`.
//
// Where a `syscalls:` program can be preempted, the kernel skips other tasks' hits on that CPU
// meanwhile. `raw_syscalls:` programs still run with preemption disabled, and their records have
// the same layout. So a dispatcher there makes a tail call, indexed by the system call's number.
#pragma once

#include "loader/attach/links.h"
#include "loader/runtime.h"

#include "common/base/lazy.h"
#include <deque>

namespace probec {

// Reads system call numbers from the kernel's syscall_metadata. It needs CONFIG_KALLSYMS_ALL.
class CallNumbers {
public:
    CallNumbers();
    // `name` is spelt as in the tracepoint, as in "newstat".
    [[nodiscard]] std::optional<u32> find(const std::string& name) const;

private:
    std::optional<LibbpfObject> object_;
};

class SyscallDispatch {
public:
    explicit SyscallDispatch(const Runtime& runtime) : runtime_(runtime) {}

    // The result has a BPF link if a new dispatcher was attached, even when `error` is set.
    Attachment add(const Trigger& trigger, int program, u32 site);
    [[nodiscard]] std::vector<int> programs() const;

private:
    // Holds one program for each system call, so a second probe of a call needs another one.
    struct Dispatcher {
        LibbpfObject object;
        std::string tracepoint;
        std::set<u32> numbers;
    };

    Attachment add_dispatcher(const std::string& tracepoint);

    const Runtime& runtime_;
    Lazy<CallNumbers> numbers_;
    std::deque<Dispatcher> dispatchers_;
};

} // namespace probec
