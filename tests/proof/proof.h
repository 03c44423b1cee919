// Shows that probed values are right. docs/figures.md describes the method.
#pragma once

#include "common/base/ints.h"
#include "common/model/probe.h"
#include "probes/resolver.h"

#include <algorithm>
#include <map>
#include <set>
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
Program generate_signatures(u64 seed);

// One build of a program, with the probes that it allows.
struct Subject {
    std::string binary;
    std::vector<std::string> specs;
    std::vector<Probe> probes;
    std::vector<const LogPoint*> points; // of each probe
    std::string argument;                // for its command line
    bool has_frame_pointers = false;
};

Subject resolve(const Program& program, const std::string& binary);

struct Hit {
    std::string event;
    std::string site;
    bool unsure = false;
    std::map<std::string, u64> values; // those that were available
    // Only from ptrace:
    const Site* origin = nullptr;
    std::vector<u64>
        stack; // the site's link-time address, then the return addresses in an unoptimised build
    u64 period = 0; // see real_lines.cpp
};

// The hits as ptrace sees them, with locations evaluated directly. It needs no guest, so it covers
// many more programs in the same time.
std::vector<Hit> trace_with_ptrace(const Subject& subject);
std::vector<Hit> read_events(const std::string& path);

// Of libraries/arena.h. Only pointers into it are the same in two builds.
constexpr Range arena{u64{1} << 44, u64{1} << 45};

constexpr const char* gcc_14 = "'" PROBEC_SOURCE_DIR "/scripts/suite-gcc' trixie";
constexpr const char* newest_gcc = "'" PROBEC_SOURCE_DIR "/scripts/suite-gcc' sid";
constexpr const char* newest_clang = "clang-22";

// A way to build the libraries.
struct Compiler {
    std::string_view name;
    const char* command;
    const char* level;
    const char* options = "";    // for the optimised build
    std::string_view variant_of; // whose known failures it has too

    [[nodiscard]] bool is_among(const std::vector<std::string_view>& names) const {
        return std::ranges::count(names, name) + std::ranges::count(names, variant_of) != 0;
    }
    [[nodiscard]] bool is_gcc() const { return name.starts_with("gcc"); }
};

const Compiler& compiler_named(std::string_view name);

// Builds a program of the folder `libraries` as `stem`-O0 and at the compiler's level, and runs
// both. The library `error-paths-SEED` is generated.
void build_library(const Compiler& compiler, const std::string& library, const std::string& stem,
                   const std::string& rounds, const char* plain_options);
std::string error_path_library(u64 seed);
std::vector<std::string> library_functions(Resolver& resolver);
// Nothing if the hit lacks the value, or if another build may have another.
std::optional<u64> comparable_value(const Hit& hit, const std::string& name);

struct Tally {
    u64 builds = 0;
    u64 sites = 0;
    u64 unsure_sites = 0;
    u64 logged = 0; // values, whether or not their points could be probed
    u64 right = 0;
    u64 unavailable = 0;
    u64 wrong = 0;          // events, at sites that are not flagged
    u64 wrong_like_gdb = 0; // likewise, but gdb shows the same
    u64 wrong_known = 0;    // likewise, at a known failure
    u64 miscounted = 0;     // probes with a missing or doubled event at such a site
    u64 unsure_right = 0;
    u64 unsure_wrong = 0;
    u64 unsure_wrong_like_gdb = 0;
};

// A generated program whose sure events at some points differ from its log.
struct KnownFailure {
    std::vector<std::string_view> toolchains;
    u64 seed = 0;
    std::vector<std::string_view> flavours;
    std::vector<std::string_view> points;
};

std::span<const KnownFailure> known_failures();

// A known failure's function is LIBRARY:FUNCTION where several libraries have that name.
inline bool names_function(std::string_view known, const std::string& library,
                           const std::string& function) {
    return known == function || known == library + ':' + function;
}

// A function of a real library whose sure events differ from the unoptimised build's calls.
struct KnownLibraryFailure {
    std::vector<std::string_view> compilers;
    std::string_view function;
    std::string_view fault; // a part of the complaint
};

std::span<const KnownLibraryFailure> known_library_failures();

// The same for some of a function's lines.
struct KnownLineFailure {
    std::vector<std::string_view> compilers;
    std::string_view function;
    std::vector<u64> lines;
    std::string_view variable; // whose value is wrong; none if the count is
};

std::span<const KnownLineFailure> known_line_failures();

struct Leniency {
    std::set<std::string_view> known_points;
    bool accepts_what_gdb_shows = false; // the checks that would find such a value need the source
    bool asks_gdb_at_flagged_sites = false; // which is slow
};

// Prints each discrepancy.
void check(const Subject& subject, const std::string& log, const std::vector<Hit>& hits,
           const Leniency& leniency, Tally& tally);

} // namespace probec::proof
