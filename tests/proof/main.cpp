// probec_proof [--signatures] [--gcc-14|--newest] FOLDER FIRST_SEED SEEDS [GUEST_COMMAND PROBEC
// [arm64]]
//
// With a guest command, such as "scripts/guest -k 6.1", the real probec runs there. With arm64, the
// programs are built for that processor. --signatures takes them from signatures.cpp. The other
// options choose the compilers.

#include "common/base/text.h"
#include "probes/resolver.h"
#include "proof/proof.h"
#include "support/shell.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <deque>
#include <utility>

namespace probec::proof {

namespace {

// The refusals that optimised code gives reason for. Any other is a fault, and ends the proof.
bool is_expected(const Error& error) {
    return std::ranges::any_of(std::array{"cannot be read", "has no variable", "has no code",
                                          "has no function", "has no call to probe",
                                          "left any code"},
                               [&](const char* words) {
                                   return error.diagnostic.message.find(words) != std::string::npos;
                               });
}

} // namespace

Subject resolve(const Program& program, const std::string& binary) {
    Subject subject{binary};
    Resolver resolver({.program = binary});
    const auto attempt = [&](const std::string& spec) -> std::optional<Probe> {
        try {
            return resolver.resolve(parse_spec(spec, SpecSource::CommandLine));
        } catch (const Error& error) {
            if (!is_expected(error))
                throw std::runtime_error(fmt::format("{}: {}: {}", binary, spec, error.what()));
            return std::nullopt;
        }
    };
    for (const LogPoint& point : program.points) {
        // A value that is missing at every site is an error, so each is tried alone first.
        const std::string head =
            point.event.substr(0, point.event.find("__return")) + '=' + point.point;
        std::string spec = head;
        for (size_t i = 0; i < point.values.size(); i++)
            if (const std::string argument = fmt::format(" v{}={}", i, point.values[i]);
                attempt(head + argument))
                spec += argument;
        auto probe = attempt(spec);
        if (!probe ||
            std::ranges::none_of(probe->sites, [](const Site& site) { return !site.skipped; }))
            continue;
        subject.specs.push_back(spec);
        subject.probes.push_back(std::move(*probe));
        subject.points.push_back(&point);
    }
    return subject;
}

std::vector<Hit> read_events(const std::string& path) {
    std::vector<Hit> hits;
    const std::string text = testing::read_text(path);
    for (const std::string_view line : split(text, '\n')) {
        if (line.empty())
            continue;
        const auto event = nlohmann::ordered_json::parse(line);
        Hit& hit =
            hits.emplace_back(Hit{event.at("probe"), event.at("site"), event.contains("unsure")});
        for (const auto& [name, value] : event.at("args").items())
            if (!value.is_null())
                hit.values[name] = value.is_boolean() ? u64{value.get<bool>()} : value.get<u64>();
    }
    return hits;
}

namespace {

struct Toolchain {
    std::string_view option;
    const char* gcc;
    const char* clang; // null if it has none
};

constexpr Toolchain toolchains[] = {{"", "gcc-12", PROBEC_TEST_CLANG},
                                    {"--gcc-14", gcc_14, nullptr},
                                    {"--newest", newest_gcc, newest_clang}};

struct Flavour {
    std::string_view name;
    const char* options;
    u64 floor; // the least percentage of the logged values that has to be compared
    bool has_source = true;
    bool is_by_gcc = true;
};

constexpr Flavour flavours[] = {
    {"gcc-O0", "-O0", 95},
    {"gcc-O2", "-O2", 50},
    {"gcc-Os", "-Os", 50},
    {"no-src-O2", "-O2", 50, false},
    {"no-src-Os", "-Os", 50, false},
    {"untracked", "-O2 -fno-var-tracking", 1, false},
    {"clang-O0", "-O0", 95, true, false},
    {"clang-O2", "-O2", 25, true, false},
    {"clang-Os", "-Os", 25, true, false},
    {"clang-lto", "-O2 -flto", 25, true, false},
};

bool is_for_arm64 = false;
bool has_known_failures = false; // they are those of generate.cpp, on x86-64
const Toolchain* toolchain = toolchains;

const char* compiler_of(const Flavour& flavour) {
    return flavour.is_by_gcc ? toolchain->gcc : toolchain->clang;
}

struct Build {
    u64 seed = 0;
    const Program* program = nullptr;
    const Flavour* flavour = nullptr;
    Subject subject;
    std::string log;
};

// Gives what the program prints.
std::string build_and_run(const std::string& folder, const std::string& name,
                          const std::string& command, const char* emulator = "") {
    return testing::shell(fmt::format("cd '{}' && {} -w -fwrapv "
                                      "program.c -o {} && timeout 10 {} ./{}",
                                      folder, command, name, emulator, name));
}

std::string build_flavour(const std::string& folder, const Flavour& flavour) {
    const std::string name(flavour.name);
    const std::string command =
        fmt::format("{} -g -fPIE -pie {} {}", compiler_of(flavour), flavour.options,
                    flavour.has_source ? "" : "-ffile-prefix-map=\"$PWD\"=.");
    if (!is_for_arm64)
        return build_and_run(folder, name, command);
    return build_and_run(folder, name,
                         (flavour.is_by_gcc ? "aarch64-linux-gnu-" + command
                                            : command + " --target=aarch64-linux-gnu") +
                             " -fsigned-char -mbranch-protection=standard",
                         "qemu-aarch64 -L /usr/aarch64-linux-gnu");
}

// The source as a user would have it, with every other token in its place.
std::string without_logging(std::string source) {
    constexpr std::string_view macro = "ONLY_IN_TRUTH(";
    for (size_t at = source.find("#endif"); (at = source.find(macro, at)) != npos;) {
        size_t end = at + macro.size();
        for (int depth = 1; depth > 0; end++)
            depth += (source[end] == '(') - (source[end] == ')');
        source.replace(at, end - at, end - at, ' ');
    }
    return source;
}

// Gives the log.
std::string build_truth(const std::string& folder, const std::string& source) {
    testing::shell(fmt::format("mkdir -p '{}'", folder));
    testing::write_text(folder + "/program.c", source);
    std::string log =
        build_and_run(folder, "truth", fmt::format("{} -O0 -DTRUTH", toolchains[0].gcc));
    testing::write_text(folder + "/program.c", without_logging(source));
    return log;
}

void build_all(u64 seed, const Program& program, const std::string& folder,
               std::vector<Build>& builds) {
    const std::string log = build_truth(folder, program.source);
    for (const Flavour& flavour : flavours) {
        if (compiler_of(flavour) == nullptr)
            continue;
        const std::string binary = fmt::format("{}/{}", folder, flavour.name);
        if (const std::string output = build_flavour(folder, flavour);
            output.empty() || !log.ends_with(output))
            throw std::runtime_error(binary + " computes something else than the logging build");
        builds.push_back({seed, &program, &flavour, resolve(program, binary), log});
    }
}

void check_build(const Build& build, const std::vector<Hit>& hits, bool in_guest,
                 std::map<const Flavour*, Tally>& tallies) {
    Leniency leniency{.accepts_what_gdb_shows = !build.flavour->has_source,
                      .asks_gdb_at_flagged_sites = in_guest};
    for (const KnownFailure& failure :
         has_known_failures ? known_failures() : std::span<const KnownFailure>{})
        if (std::ranges::count(failure.toolchains, toolchain->option) != 0 &&
            failure.seed == build.seed &&
            std::ranges::count(failure.flavours, build.flavour->name) != 0)
            leniency.known_points.insert(failure.points.begin(), failure.points.end());
    check(build.subject, build.log, hits, leniency, tallies[build.flavour]);
}

void run_in_guest(const std::vector<Build>& builds, const std::string& folder,
                  const std::string& guest, const std::string& probec) {
    std::string script = "set -e\n";
    for (const Build& build : builds) {
        script += fmt::format("'{}' run --json --buffer-size 65536 -x '{}'", probec,
                              build.subject.binary);
        for (const std::string& spec : build.subject.specs)
            script += fmt::format(" -e '{}'", spec);
        script += fmt::format(" -- sh -c 'exec {} >/dev/null' 2>/tmp/log >'/out{}.json' || {{ cat "
                              "/tmp/log >&2; exit 1; }}\n",
                              build.subject.binary, build.subject.binary.substr(folder.size()));
    }
    testing::write_text(folder + "/guest.sh", script);
    testing::shell(fmt::format("OUT='{0}' {1} -d '{0}' -t {2} 'bash {0}/guest.sh'", folder, guest,
                               60 + (builds.size() * 40)));
}

bool report(const std::map<const Flavour*, Tally>& tallies) {
    constexpr const char* row = "{:9} {:>6} {:>6} {:>7} {:>8} | {:>7} {:>11} {:>5} {:>5} {:>6} "
                                "{:>10} | {:>7} {:>5} {:>6}\n";
    constexpr u64 right_for_each_fault = 100; // of the compiler's, which gdb shows too
    fmt::print("{:40} | {:49} | {}\n", "", "at sites that are not flagged", "at flagged sites");
    fmt::print(row, "build", "builds", "sites", "flagged", "compared", "right", "unavailable",
               "wrong", "known", "as gdb", "miscounted", "right", "wrong", "as gdb");
    // One program may have no function at all that is left out of line, so it has a floor only for
    // all its builds together.
    constexpr u64 programs_for_own_floors = 10;
    constexpr u64 overall_floor = 50;
    u64 all_logged = 0;
    u64 all_compared = 0;
    bool passed = std::cmp_equal(tallies.size(), std::ranges::count_if(flavours, compiler_of));
    for (const auto& [flavour, t] : tallies) {
        all_logged += t.logged;
        all_compared += t.right + t.unsure_right;
        const u64 compared = 100 * (t.right + t.unsure_right) / std::max<u64>(t.logged, 1);
        fmt::print(row, flavour->name, t.builds, t.sites, t.unsure_sites,
                   fmt::format("{}%", compared), t.right, t.unavailable, t.wrong, t.wrong_known,
                   t.wrong_like_gdb, t.miscounted, t.unsure_right, t.unsure_wrong,
                   t.unsure_wrong_like_gdb);
        const bool is_too_few = t.builds >= programs_for_own_floors && compared < flavour->floor;
        if (is_too_few)
            fmt::print("{}: TOO FEW values were compared: the floor is {}%\n", flavour->name,
                       flavour->floor);
        passed &= t.wrong == 0 && t.miscounted == 0 && !is_too_few &&
                  t.wrong_like_gdb * right_for_each_fault <= t.right;
    }
    fmt::print("{} of {} values were compared; the floor is {}%\n", all_compared, all_logged,
               overall_floor);
    return passed && all_compared * 100 >= all_logged * overall_floor && all_compared != 0;
}

bool prove(std::vector<std::string> arguments) {
    const auto generator =
        std::erase(arguments, "--signatures") != 0 ? generate_signatures : generate;
    for (const Toolchain& one : toolchains)
        if (std::erase(arguments, one.option) != 0)
            toolchain = &one;
    const std::string& folder = arguments.at(0);
    const bool in_guest = arguments.size() > 3;
    is_for_arm64 = arguments.back() == "arm64";
    has_known_failures = generator == generate && !is_for_arm64;
    std::deque<Program> programs;
    std::vector<Build> builds;
    std::map<const Flavour*, Tally> tallies;
    for (u64 i = 0, seed = std::stoull(arguments.at(1)); i < std::stoull(arguments.at(2));
         i++, seed++) {
        build_all(seed, programs.emplace_back(generator(seed)), fmt::format("{}/{}", folder, seed),
                  builds);
        if (!in_guest)
            for (const Build& build : std::exchange(builds, {}))
                check_build(build, trace_with_ptrace(build.subject), false, tallies);
    }
    if (in_guest)
        run_in_guest(builds, folder, arguments.at(3), arguments.at(4));
    for (const Build& build : builds)
        check_build(build, read_events(build.subject.binary + ".json"), true, tallies);
    return report(tallies);
}

} // namespace
} // namespace probec::proof

int main(int count, char** values) {
    (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
    try {
        return probec::proof::prove({values + 1, values + count}) ? 0 : 1;
    } catch (const std::exception& error) {
        (void)std::fprintf(stderr, "probec_proof: %s\n", error.what());
        return 2;
    }
}
