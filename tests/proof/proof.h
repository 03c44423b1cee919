// Shows that probed values are right. docs/figures.md describes the method.
#pragma once

#include "base/ints.h"
#include "model/probe.h"

#include <map>
#include <string>
#include <vector>

namespace probec::proof {

// A place where the program logs, and what it logs there.
struct LogPoint {
    std::string event;
    std::string point;
    std::vector<std::string> values; // as C and as probe arguments
};

struct Program {
    std::string source; // logs when built with -DTRUTH
    std::vector<LogPoint> points;
};

Program generate(u64 seed);

// One build of a program, with the probes that it allows.
struct Subject {
    std::string binary;
    std::vector<std::string> specs;
    std::vector<Probe> probes;
    std::vector<const LogPoint*> points; // of each probe
};

Subject resolve(const Program& program, const std::string& binary);

struct Hit {
    std::string event;
    std::string site;
    bool unsure = false;
    std::map<std::string, u64> values; // those that were available
};

// The hits as ptrace sees them, with locations evaluated directly. It needs no guest, so it covers
// many more programs in the same time.
std::vector<Hit> trace_with_ptrace(const Subject& subject);
std::vector<Hit> read_events(const std::string& path);

struct Tally {
    u64 builds = 0;
    u64 sites = 0;
    u64 unsure_sites = 0;
    u64 right = 0;
    u64 unavailable = 0;
    u64 wrong = 0;          // events, at sites that are not flagged
    u64 wrong_like_gdb = 0; // likewise, but gdb shows the same
    u64 miscounted = 0;     // probes with a missing or doubled event at such a site
    u64 unsure_right = 0;
    u64 unsure_wrong = 0;
    u64 unsure_wrong_like_gdb = 0;
};

// Prints each discrepancy. Asking gdb about flagged sites too is `thorough`, and slow.
void check(const Subject& subject, const std::string& log, const std::vector<Hit>& hits,
           bool thorough, Tally& tally);

} // namespace probec::proof
