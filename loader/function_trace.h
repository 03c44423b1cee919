// ftrace's function tracer, in an instance of its own. It sees every function of the kernel and its
// modules, also of those that are loaded later, and needs no kprobe-multi.
//
// An instance outlives its maker. So a guardian process removes it once probec has ended, however
// it did, and each run first removes any that are left of a run whose guardian was killed too.
#pragma once

#include "common/base/fd.h"
#include "common/base/ints.h"
#include "common/model/traced_step.h"

#include <functional>
#include <string>
#include <vector>

namespace probec {

class FunctionTrace {
public:
    // It traces `pids` and their descendants; with none, all tasks but probec. If
    // `follows_command`, it traces nothing until add_self(). `buffer_kib` is for each CPU, or 0.
    FunctionTrace(const std::vector<int>& pids, bool follows_command, u64 buffer_kib);
    FunctionTrace(const FunctionTrace&) = delete;
    FunctionTrace& operator=(const FunctionTrace&) = delete;
    ~FunctionTrace() { set_on(false); }

    void set_on(bool is_on) const;
    // Traces the calling process, which is a child of the one that made this.
    void add_self() const;

    // `task` is a thread ID or, for an idle task, the complement of its CPU's number.
    using Receiver = std::function<void(u32 task, const TracedStep&)>;
    // Passes on what has been recorded, one CPU after another. Returns the times in which the
    // kernel dropped some.
    std::vector<Range> read(const Receiver& receive);

private:
    struct Cpu {
        u32 number = 0;
        Fd pages;
        u64 last_time = 0;
    };

    int create();
    [[nodiscard]] Fd open_file(const std::string& name, int flags) const;
    void set(const char* name, const std::string& value) const;

    Fd lifeline_; // the guardian waits for the other end of this pipe to close
    Fd folder_;
    Fd switch_;
    Fd pids_;
    std::vector<Cpu> cpus_;
};

} // namespace probec
