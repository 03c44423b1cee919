// Describes the frames of a stack trace that names them by symbol and offset.
#pragma once

#include "probes/locations/snapshot.h"
#include "probes/resolver.h"

namespace probec {

struct CrashPlace {
    std::string symbol;
    u64 offset = 0;
    u64 size = 0; // as kallsyms has it, which includes the padding after the function
    std::string module;
    bool is_exact = false; // or it is a return address
    Snapshot registers;
};

struct HeldVariable {
    Argument argument;
    u64 value = 0;
};

// A function at such a place, which may be an inlined one.
struct CrashFrame {
    std::string function;
    std::string file;
    u64 line = 0;
    bool is_inlined = false;
    std::vector<HeldVariable> variables; // those that the registers determine
};

struct CrashFrames {
    std::vector<CrashFrame> frames; // the innermost first
    std::string problem;            // why there are none
    bool is_of_other_build = false;
};

class CrashReader {
public:
    explicit CrashReader(Resolver& resolver);
    CrashFrames frames_at(const CrashPlace& place);

private:
    Catalog& catalog_;
    FunctionIndex functions_;
};

} // namespace probec
