// probec_proof [--signatures] [--newest] FOLDER FIRST_SEED SEEDS [GUEST_COMMAND PROBEC [arm64]]
//
// With a guest command, such as "scripts/guest -k 6.1", the real probec runs there. With
// arm64, the programs are built for that processor. --signatures takes them from signatures.cpp,
// and --newest builds them with the newest compilers.

#include "common/base/text.h"
#include "probes/resolver.h"
#include "proof/proof.h"
#include "support/shell.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <deque>

namespace probec::proof {

namespace {

// The refusals that optimised code gives reason for. Any other is a fault, and ends the proof.
bool is_expected(const Error& error) {
    return std::ranges::any_of(std::array{"cannot be read", "has no variable", "has no code",
                                          "has no function", "has no call to probe"},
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

// The known failures are those of this release of GCC.
constexpr const char* gcc = "gcc-12";

struct Flavour {
    const char* name;
    const char* compiler;
    const char* options;
    u64 floor;               // the least percentage of the logged values that has to be compared
    bool has_source = false; // as Clang's all do
};

bool is_for_arm64 = false;
bool is_by_newest = false;

constexpr Flavour flavours[] = {
    {"gcc-O0", gcc, "-O0", 95},
    {"gcc-O2", gcc, "-O2", 50},
    {"gcc-Os", gcc, "-Os", 50},
    {"gcc-src", gcc, "-O2", 50, true},
    {"untracked", gcc, "-O2 -fno-var-tracking", 1},
    {"clang-O0", PROBEC_TEST_CLANG, "-O0", 95},
    {"clang-O2", PROBEC_TEST_CLANG, "-O2", 25},
    {"clang-Os", PROBEC_TEST_CLANG, "-Os", 25},
    {"clang-lto", PROBEC_TEST_CLANG, "-O2 -flto", 25},
};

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

// A twin of GCC's must be the same file in another folder, so it names its original's as `home`.
std::string build_flavour(const std::string& folder, const std::string& home,
                          const Flavour& flavour) {
    const bool is_gcc = flavour.compiler == std::string_view(gcc);
    const char* newest = is_gcc ? newest_gcc : newest_clang;
    const std::string command = fmt::format(
        "{} -g -fPIE -pie {} {}", is_by_newest ? newest : flavour.compiler, flavour.options,
        is_gcc ? fmt::format("-ffile-prefix-map=\"$PWD\"='{}'", flavour.has_source ? home : ".")
               : "");
    if (!is_for_arm64)
        return build_and_run(folder, flavour.name, command);
    return build_and_run(
        folder, flavour.name,
        (is_gcc ? "aarch64-linux-gnu-" + command : command + " --target=aarch64-linux-gnu") +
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
    std::string log = build_and_run(folder, "truth", fmt::format("{} -O0 -DTRUTH", gcc));
    testing::write_text(folder + "/program.c", without_logging(source));
    return log;
}

void build_all(u64 seed, const Program& program, const std::string& folder,
               std::vector<Build>& builds) {
    const std::string log = build_truth(folder, program.source);
    for (const Flavour& flavour : flavours) {
        const std::string binary = folder + '/' + flavour.name;
        if (const std::string output = build_flavour(folder, folder, flavour);
            output.empty() || !log.ends_with(output))
            throw std::runtime_error(binary + " computes something else than the logging build");
        builds.push_back({seed, &program, &flavour, resolve(program, binary), log});
    }
}

bool has_twin(const Build& build, const KnownFailure& failure, const std::vector<Hit>& hits) {
    const std::string folder = build.subject.binary + "-twin";
    std::string source = build.program->source;
    source.replace(source.find(failure.text), failure.text.size(), failure.twins_text);
    const std::string log = build_truth(folder, source);
    build_flavour(folder, build.subject.binary.substr(0, build.subject.binary.rfind('/')),
                  *build.flavour);
    return testing::read_text(folder + '/' + build.flavour->name) ==
               testing::read_text(build.subject.binary) &&
           agrees_with_log(build.subject, failure.point, log, hits);
}

void check_build(const Build& build, const std::vector<Hit>& hits, bool thorough,
                 std::map<const Flavour*, Tally>& tallies) {
    std::map<std::string_view, Excuse> excused;
    for (const KnownFailure& failure : known_failures())
        if (!is_for_arm64 && failure.seed == build.seed && failure.flavour == build.flavour->name &&
            build.program->source.find(failure.text) != npos && has_twin(build, failure, hits))
            excused[failure.point] = Excuse::Values;
    for (const KnownFailure& failure : known_failures_of_newest())
        if (is_by_newest && failure.seed == build.seed && failure.flavour == build.flavour->name)
            excused[failure.point] = Excuse::ValuesAndCount;
    check(build.subject, build.log, hits, thorough, excused, tallies[build.flavour]);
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
    bool passed = tallies.size() == std::size(flavours);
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
    is_by_newest = std::erase(arguments, "--newest") != 0;
    const std::string& folder = arguments.at(0);
    const bool in_guest = arguments.size() > 3;
    is_for_arm64 = arguments.back() == "arm64";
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
