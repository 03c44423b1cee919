// probec_real_lines [--members] FOLDER COMPILER ROUNDS FLOOR VALUES LIBRARY...
//
// Traces every line of a library that was built without optimisation, and then with it, and
// compares the two. FLOOR is the least percentage of the lines' executions that must give a sure
// event, and VALUES the least number of right values. --members also compares what the source
// reads through the variables. LIBRARY:FUNCTION is just that function. docs/figures.md describes
// the method.

#include "common/base/text.h"
#include "probes/resolver.h"
#include "probes/sites/source_regions.h"
#include "proof/proof.h"
#include "support/shell.h"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

namespace probec::proof {
namespace {

// What the unoptimised build fills a variable with until it is assigned.
u64 filling_of(const Compiler& compiler) {
    return compiler.is_gcc() ? 0xfefefefefefefefe : 0xaaaaaaaaaaaaaaaa;
}

struct Score {
    u64 executions = 0;
    u64 sure = 0;
    u64 right = 0;
    u64 wrong = 0;      // variables at a line
    u64 miscounted = 0; // lines
    u64 known = 0;      // of either
};

using Line = std::pair<std::string, u64>; // a function, and a line of its file

std::optional<Probe> every_line(Resolver& resolver, const std::string& function,
                                const std::string& arguments) try {
    Probe probe =
        resolver.resolve(parse_spec(function + ";* " + arguments, SpecSource::CommandLine));
    probe.name = function;
    return probe;
} catch (const Error&) {
    return std::nullopt; // it has no code, or the variable has no location
}

// A site is unsure if one of its variables is, so each has a probe of its own.
Subject with_each_variable(const Subject& plain, const std::string& binary) {
    Subject subject{.binary = binary, .argument = plain.argument};
    Resolver resolver({.program = binary});
    for (const Probe& truth : plain.probes) {
        std::set<std::string> names{""};
        const Probe all = every_line(resolver, truth.name, "$vars").value_or(Probe{});
        for (const Site& site : all.sites)
            for (const Argument& argument : site.arguments)
                if ((!site.doubt || site.doubt == Reason::OutOfStep ||
                     site.doubt == Reason::Recomputed) &&
                    argument.location && std::holds_alternative<Expr>(*argument.location))
                    names.insert(argument.name);
        for (const std::string& name : names)
            if (auto probe = every_line(resolver, truth.name, name)) {
                std::erase_if(probe->sites, [&](const Site& site) {
                    return !name.empty() &&
                           (site.doubt || site.skipped || !site.arguments[0].location);
                });
                subject.probes.push_back(std::move(*probe));
            }
    }
    return subject;
}

// With markers, no variable makes a site unsure, except by reading memory.
Subject with_all_variables(const Subject& plain, const std::string& binary) {
    Subject subject{.binary = binary, .argument = plain.argument};
    Resolver resolver({.program = binary});
    for (const Probe& truth : plain.probes)
        for (const std::string arguments : {"", "$vars"})
            if (auto probe = every_line(resolver, truth.name, arguments)) {
                std::erase_if(probe->sites, [&](const Site& site) {
                    return !arguments.empty() &&
                           (site.doubt || site.skipped || site.arguments.empty());
                });
                subject.probes.push_back(std::move(*probe));
            }
    return subject;
}

// Such as `a->b.c` and `*p`, as the lines of a probe's sites have them.
std::set<std::string> paths_in_source(const Probe& probe) {
    static const std::regex path(
        R"((?:^|[^\w.>])(\w+(?:(?:->|\.)[a-zA-Z_]\w*)+)|(?:^|[(=,]) *(\*[a-zA-Z_]\w*))");
    static std::map<std::string, std::string> files;
    std::set<std::string> paths;
    std::set<u64> seen;
    for (const Site& site : probe.sites) {
        const auto [file, is_new] = files.try_emplace(site.file);
        if (is_new)
            file->second = testing::read_text(site.file);
        if (site.line == 0 || !seen.insert(site.line).second)
            continue;
        const std::string text(trim(split(file->second, '\n').at(site.line - 1)));
        for (std::sregex_iterator match(text.begin(), text.end(), path), end; match != end; ++match)
            paths.insert(match->str(1) + match->str(2));
    }
    return paths;
}

// With only the sure sites, and the scalars that they have. Each is named by its path.
Probe reading(Resolver& resolver, const std::string& function,
              const std::vector<std::string>& paths) {
    std::string arguments;
    for (size_t i = 0; i < paths.size(); i++)
        arguments += fmt::format(" path{}={}?", i, paths[i]);
    Probe probe = (paths.empty() ? std::nullopt : every_line(resolver, function, arguments))
                      .value_or(Probe{});
    for (Site& site : probe.sites) {
        for (size_t i = 0; i < paths.size(); i++)
            site.arguments.at(i).name = paths[i];
        std::erase_if(site.arguments, [](const Argument& one) {
            return !one.location || !std::holds_alternative<Expr>(*one.location);
        });
    }
    std::erase_if(probe.sites, [](const Site& site) {
        return site.doubt || site.skipped || site.arguments.empty();
    });
    return probe;
}

// Adds what each function's source reads through its variables.
void add_members(Subject& plain, Subject& optimised) {
    Resolver plain_resolver({.program = plain.binary});
    Resolver resolver({.program = optimised.binary});
    for (Probe& truth : plain.probes) {
        std::vector<std::string> paths;
        for (const std::string& path : paths_in_source(truth))
            if (const Probe own = reading(plain_resolver, truth.name, {path}); !own.sites.empty()) {
                paths.push_back(path);
                for (Site& site : truth.sites)
                    if (const auto same =
                            std::ranges::find(own.sites, site.address, &Site::address);
                        same != own.sites.end())
                        site.arguments.push_back(same->arguments[0]);
            }
        optimised.probes.push_back(reading(resolver, truth.name, paths));
    }
}

// A jump into a switch passes over their declarations, so they begin with what was on the stack.
// `s` points into such a buffer.
bool is_never_filled(const std::string& function, const std::string& variable) {
    return function == "stbsp_vsprintfcb" && is_one_of(variable, {"dp", "l", "sn", "*sn", "*s"});
}

// Both builds call this in the same order, so its calls divide their runs into the same periods.
constexpr const char* clock_function = "next_random";

std::vector<Hit> trace_with_periods(Subject& subject) {
    Resolver resolver({.program = subject.binary});
    try {
        subject.probes.push_back(
            resolver.resolve(parse_spec(clock_function, SpecSource::CommandLine)));
        subject.probes.back().name = clock_function;
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the run is then a single period
    }
    std::vector<Hit> hits = trace_with_ptrace(subject);
    u64 period = 0;
    for (Hit& hit : hits)
        hit.period = hit.event == clock_function ? ++period : period;
    std::erase_if(hits, [](const Hit& hit) { return hit.event == clock_function; });
    return hits;
}

// The first event for which its period has no execution left, or null.
const Hit* surplus_event(const std::vector<const Hit*>& executions,
                         const std::vector<const Hit*>& events) {
    auto next = executions.begin();
    for (const Hit* event : events) {
        next = std::ranges::lower_bound(next, executions.end(), event->period, {}, &Hit::period);
        if (next == executions.end() || (*next++)->period != event->period)
            return event;
    }
    return nullptr;
}

std::string check_count(const std::vector<const Hit*>& executions,
                        const std::vector<const Hit*>& events, bool is_said_complete) {
    const Hit* surplus = surplus_event(executions, events);
    if (surplus == nullptr && (events.size() == executions.size() || !is_said_complete))
        return "";
    return fmt::format("MISCOUNTED: {} sure events for {} executions{}", events.size(),
                       executions.size(),
                       surplus != nullptr ? ", one too many at " + surplus->site : "");
}

// The events must be executions of the line, in their order and their periods.
std::string check_values(const std::string& name, const std::vector<const Hit*>& executions,
                         const std::vector<const Hit*>& events, u64 unassigned, Score& score) {
    size_t next = 0;
    for (const Hit* event : events) {
        const auto shown = event->values.find(name);
        const auto truth_at = [&](size_t at) {
            const auto value = comparable_value(*executions[at], name);
            const u64 mask =
                ~u64{0} >> (64 - (8 * std::min<u64>(std::ranges::find(event->origin->arguments,
                                                                      name, &Argument::name)
                                                        ->type->size,
                                                    8)));
            return value && ((*value ^ unassigned) & mask) != 0 ? value : std::nullopt;
        };
        if (shown == event->values.end())
            continue;
        while (next < executions.size() && executions[next]->period < event->period)
            next++;
        const size_t nearest = std::min(next, executions.size() - 1);
        while (next < executions.size() && truth_at(next).value_or(shown->second) != shown->second)
            next++;
        if (next == executions.size() || executions[next]->period != event->period)
            return fmt::format("WRONG at {}: {}={:#x} (not {:#x})", event->site, name,
                               shown->second, truth_at(nearest).value_or(0));
        score.right += truth_at(next++).has_value();
    }
    return "";
}

// By their line and their variable, which is "" for a probe that has none.
auto sure_events(const std::vector<Hit>& hits) {
    std::map<Line, std::map<std::string, std::vector<const Hit*>>> events;
    for (const Hit& hit : hits) {
        if (hit.unsure)
            continue;
        auto& own = events[{hit.event, hit.origin->line}];
        if (hit.origin->arguments.empty())
            own[""].push_back(&hit);
        for (const Argument& argument : hit.origin->arguments)
            own[argument.name].push_back(&hit);
    }
    return events;
}

// By their variable, which is "" for the count.
std::set<std::string_view> known_failures_at(const Compiler& compiler, const std::string& library,
                                             const Line& line) {
    std::set<std::string_view> variables;
    for (const KnownLineFailure& failure : known_line_failures())
        if (compiler.is_among(failure.compilers) &&
            names_function(failure.function, library, line.first) &&
            std::ranges::count(failure.lines, line.second) != 0)
            variables.insert(failure.variable);
    return variables;
}

// Other rounds or options may still show them.
void report_unseen_failures(const std::string& library, const Line& line,
                            const std::set<std::string_view>& variables) {
    for (const std::string_view variable : variables)
        fmt::print("{} {}, line {}: the known failure is not seen: {}\n", library, line.first,
                   line.second, variable.empty() ? "the count" : variable);
}

// Those that have a sure site, and of which probec has not said that an event may be missing.
std::set<Line> lines_said_complete(const Subject& subject) {
    std::set<Line> excused; // with line 0 for all of a function's
    std::set<Line> promised;
    for (const Probe& probe : subject.probes)
        for (const Site& site : probe.sites)
            (site.doubt || site.skipped ? excused : promised)
                .emplace(probe.name, site.skipped == Reason::NoCodeLeft ? 0 : site.line);
    std::erase_if(promised, [&](const Line& line) {
        return excused.contains(line) || excused.contains({line.first, 0});
    });
    return promised;
}

bool has_stand_in(const Subject& subject, const Line& line) {
    return std::ranges::any_of(subject.probes, [&](const Probe& probe) {
        return probe.name == line.first && std::ranges::any_of(probe.sites, [&](const Site& site) {
                   return site.is_stand_in && site.line == line.second;
               });
    });
}

void compare(const std::string& stem, const std::string& rounds, const std::string& library,
             const char* only, const Compiler& compiler, bool with_members, Score& score) {
    build_library(compiler, library, stem, rounds, "-ftrivial-auto-var-init=pattern");
    Subject plain{.binary = stem + "-O0", .argument = rounds};
    Resolver resolver({.program = plain.binary});
    for (const std::string& function : library_functions(resolver))
        if (auto probe = glob_matches(only != nullptr ? only : "*", function.c_str())
                             ? every_line(resolver, function, "$vars")
                             : std::nullopt)
            plain.probes.push_back(std::move(*probe));
    Subject optimised = compiler.is_gcc() ? with_all_variables(plain, stem + compiler.level)
                                          : with_each_variable(plain, stem + compiler.level);
    if (with_members)
        add_members(plain, optimised);
    const std::vector<Hit> truth = trace_with_periods(plain);
    const std::vector<Hit> hits = trace_with_periods(optimised);

    std::map<Line, std::vector<const Hit*>> executions;
    auto events = sure_events(hits);
    for (const Hit& hit : truth)
        if (!hit.unsure)
            executions[{hit.event, hit.origin->line}].push_back(&hit);
    const std::set<Line> complete = lines_said_complete(optimised);

    for (const auto& [line, own] : executions) {
        std::set<std::string_view> known = known_failures_at(compiler, library, line);
        const auto report = [&, place = line](const std::string& variable,
                                              const std::string& fault) {
            const bool is_known = known.erase(variable) != 0;
            (is_known ? score.known : variable.empty() ? score.miscounted : score.wrong)++;
            fmt::print("{} {}, line {}: {}{}{}\n", library, place.first, place.second, fault,
                       has_stand_in(optimised, place) ? ", with a stand-in" : "",
                       is_known ? " (known)" : "");
        };
        const size_t count = events[line][""].size();
        score.executions += own.size();
        score.sure += std::min(count, own.size());
        if (const std::string fault = check_count(own, events[line][""], complete.contains(line));
            !fault.empty()) {
            report("", fault);
            continue;
        }
        for (const auto& [name, shown] : events[line]) {
            if (name.empty() || is_never_filled(line.first, name))
                continue;
            if (const std::string fault =
                    check_values(name, own, shown, filling_of(compiler), score);
                !fault.empty())
                report(name, fault);
        }
        report_unseen_failures(library, line, known);
    }
}

bool prove_lines(std::vector<std::string> arguments) {
    const bool with_members = std::erase(arguments, "--members") != 0;
    const Compiler& compiler = compiler_named(arguments.at(1));
    const std::string& rounds = arguments.at(2);
    const u64 floor = std::stoull(arguments.at(3));
    Score score;
    for (const std::string& part : std::span(arguments).subspan(5)) {
        const std::string library = part.substr(0, part.find(':'));
        const char* only = library == part ? std::getenv("ONLY") : &part[library.size() + 1];
        compare(fmt::format("{}/{}", arguments[0], library), rounds, library, only, compiler,
                with_members, score);
    }
    const u64 sure = 100 * score.sure / std::max<u64>(score.executions, 1);
    fmt::print(
        "{} executions of a line, {}% with a sure event (the floor is {}%); {} right values, "
        "{} wrong, {} lines miscounted, {} known failures\n",
        score.executions, sure, floor, score.right, score.wrong, score.miscounted, score.known);
    return score.wrong == 0 && score.miscounted == 0 && sure >= floor &&
           score.right >= std::stoull(arguments.at(4));
}

} // namespace
} // namespace probec::proof

int main(int count, char** values) {
    (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
    try {
        return probec::proof::prove_lines({values + 1, values + count}) ? 0 : 1;
    } catch (const std::exception& error) {
        (void)std::fprintf(stderr, "probec_real_lines: %s\n", error.what());
        return 2;
    }
}
