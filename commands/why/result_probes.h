// Return probes on all the kernel's functions that have a result, through kprobe-multi. The
// function tracer shows no results, and with them far fewer paths fit.
#pragma once

#include "loader/function_trace.h"
#include "loader/runtime.h"

namespace probec {

class ResultProbes {
public:
    // Null if the kernel cannot attach to so many at once. kprobe-multi stops a module from being
    // unloaded, so the only one that is probed is `module`, if that is not empty.
    static std::unique_ptr<ResultProbes> attach(Runtime& runtime, const std::string& module);

    void read(const FunctionTrace::Receiver& receive);

private:
    ResultProbes();

    LibbpfObject object_;
    std::unique_ptr<Ring> ring_;
};

} // namespace probec
