// probec_proof FOLDER FIRST_SEED SEEDS [GUEST_COMMAND PROBEC]
//
// With a guest command, such as "scripts/guest -k 6.1", the real probec runs there.

#include "base/text.h"
#include "probes/resolver.h"
#include "proof/proof.h"
#include "support/shell.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <deque>

namespace probec::proof {

Subject resolve(const Program& program, const std::string& binary) {
    Subject subject{binary};
    Resolver resolver({.program = binary});
    const auto attempt = [&](const std::string& spec) -> std::optional<Probe> {
        try {
            return resolver.resolve(parse_spec(spec, SpecSource::CommandLine));
        } catch (const Error&) {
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
        if (!probe || std::ranges::none_of(probe->sites,
                                           [](const Site& site) { return site.skipped.empty(); }))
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

struct Build {
    std::string flavour;
    Subject subject;
    std::string log;
};

void build_all(const Program& program, const std::string& folder, std::vector<Build>& builds) {
    testing::shell(fmt::format("mkdir -p '{}'", folder));
    testing::write_text(folder + "/program.c", program.source);
    const auto build = [&](const std::string& name, const std::string& command) {
        return testing::shell(
            fmt::format("cd '{}' && {} -w -fwrapv program.c -o {} && timeout 10 ./{}", folder,
                        command, name, name));
    };
    const std::string log = build("truth", "gcc -O0 -DTRUTH");
    for (const auto& [name, compiler] :
         {std::pair("gcc", "gcc"), std::pair("clang", PROBEC_TEST_CLANG)})
        for (const char* level : {"-O0", "-O2", "-Os"}) {
            const std::string flavour = std::string(name) + level;
            if (!log.ends_with(build(flavour, fmt::format("{} -g -fPIE -pie {}", compiler, level))))
                throw std::runtime_error(folder + '/' + flavour +
                                         " computes something else than the logging build");
            builds.push_back({flavour, resolve(program, folder + '/' + flavour), log});
        }
}

void run_in_guest(const std::vector<Build>& builds, const std::string& folder,
                  const std::string& guest, const std::string& probec) {
    std::string script = "set -e\n";
    for (const Build& build : builds) {
        script += fmt::format("'{}' run --json --buffer-size 65536 -x '{}'", probec,
                              build.subject.binary);
        for (const std::string& spec : build.subject.specs)
            script += fmt::format(" -e '{}'", spec);
        script += fmt::format(
            " -- sh -c 'exec {} >/dev/null' 2>/tmp/log >'/out{}.json' || ! cat /tmp/log\n",
            build.subject.binary, build.subject.binary.substr(folder.size()));
    }
    testing::write_text(folder + "/guest.sh", script);
    testing::shell(fmt::format("OUT='{0}' {1} -d '{0}' -t {2} 'bash {0}/guest.sh'", folder, guest,
                               60 + (builds.size() * 40)));
}

bool report(const std::map<std::string, Tally>& tallies) {
    constexpr const char* row =
        "{:9} {:>6} {:>7} {:>7} | {:>9} {:>11} {:>5} {:>6} {:>10} | {:>9} {:>5} {:>6}\n";
    fmt::print("{:32} | {:45} | {}\n", "", "at sites that are not flagged", "at flagged sites");
    fmt::print(row, "build", "builds", "sites", "flagged", "right", "unavailable", "wrong",
               "as gdb", "miscounted", "right", "wrong", "as gdb");
    bool passed = true;
    for (const auto& [name, t] : tallies) {
        fmt::print(row, name, t.builds, t.sites, t.unsure_sites, t.right, t.unavailable, t.wrong,
                   t.wrong_like_gdb, t.miscounted, t.unsure_right, t.unsure_wrong,
                   t.unsure_wrong_like_gdb);
        passed &= t.wrong == 0 && t.miscounted == 0 && t.right + t.unsure_right != 0;
    }
    return passed;
}

bool prove(const std::vector<std::string>& arguments) {
    const std::string& folder = arguments.at(0);
    const bool in_guest = arguments.size() > 3;
    std::deque<Program> programs;
    std::vector<Build> builds;
    std::map<std::string, Tally> tallies;
    for (u64 i = 0, seed = std::stoull(arguments.at(1)); i < std::stoull(arguments.at(2));
         i++, seed++) {
        build_all(programs.emplace_back(generate(seed)), fmt::format("{}/{}", folder, seed),
                  builds);
        if (!in_guest)
            for (const Build& build : std::exchange(builds, {}))
                check(build.subject, build.log, trace_with_ptrace(build.subject), false,
                      tallies[build.flavour]);
    }
    if (in_guest)
        run_in_guest(builds, folder, arguments.at(3), arguments.at(4));
    for (const Build& build : builds)
        check(build.subject, build.log, read_events(build.subject.binary + ".json"), true,
              tallies[build.flavour]);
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
