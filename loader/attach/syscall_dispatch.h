// Runs the programs of `syscalls:` tracepoints from those of `raw_syscalls:`.
//
// A kernel that lets the former be preempted skips other tasks' calls meanwhile. The latter still
// run with preemption disabled, and their records have the same layout. So one program there makes
// a tail call by the call's number.
#pragma once

#include "loader/attach/links.h"
#include "loader/runtime.h"

#include "common/base/lazy.h"
#include <deque>

namespace probec {

// Asks the kernel for the numbers of its system calls, which it tells with CONFIG_KALLSYMS_ALL.
class CallNumbers {
public:
    CallNumbers();
    // `name` is as in the call's tracepoints.
    [[nodiscard]] std::optional<u32> find(const std::string& name) const;

private:
    std::optional<LibbpfObject> object_;
};

probec_narrow_flag narrow_call_flag(const btf* types);

class SyscallDispatch {
public:
    explicit SyscallDispatch(const Runtime& runtime) : runtime_(runtime) {}

    // It has a link if it took a new dispatcher, even with an error.
    Attachment add(const Trigger& trigger, int program, u32 site);
    [[nodiscard]] std::vector<int> programs() const;

private:
    // It has one program for a call, so a second probe of that call takes a second dispatcher.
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
