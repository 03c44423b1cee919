// Runs the programs of `syscalls:` tracepoints from those of `raw_syscalls:`.
//
// A kernel that lets the former be preempted skips other tasks' calls meanwhile. The latter still
// run with preemption disabled, and their records have the same layout. So one program there makes
// a tail call by the call's number.
#pragma once

#include "loader/attach.h"
#include "loader/runtime.h"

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

bool wants_dispatch(const Hook& hook);

class CallDispatch {
public:
    explicit CallDispatch(const Runtime& runtime);

    // False if the site has to use its own tracepoint. The link of a new dispatcher joins `links`.
    bool add(const Hook& hook, int program, u32 site, std::vector<Fd>& links);
    [[nodiscard]] std::vector<int> programs() const;

private:
    // It has one program for a call, so a second probe of that call takes a second dispatcher.
    struct Dispatcher {
        LibbpfObject object;
        std::string tracepoint;
        std::set<u32> numbers;
    };

    bool add_dispatcher(const std::string& tracepoint, std::vector<Fd>& links);

    const Runtime& runtime_;
    CallNumbers numbers_;
    probec_narrow_flag narrow_;
    std::deque<Dispatcher> dispatchers_;
};

} // namespace probec
