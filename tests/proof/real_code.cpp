// probec_real_code [--returns] FOLDER COMPILER ROUNDS FLOOR LIBRARY...
//
// Traces every function of a library in an unoptimised build, and then in an optimised one by the
// same compiler, and compares the two. FLOOR is the least percentage of calls that must give a sure
// event. --returns traces where the calls end, with their results. docs/figures.md describes the
// method.

#include "common/base/text.h"
#include "probes/resolver.h"
#include "probes/sites/no_sites.h"
#include "proof/proof.h"
#include "support/shell.h"

#include <fmt/core.h>

#include <algorithm>
#include <fmt/ranges.h>
#include <ranges>

namespace probec::proof {
namespace {

constexpr size_t shown_shortfalls = 10;

struct Score {
    u64 functions = 0;
    u64 calls = 0;
    u64 sure = 0;
    std::map<std::string, u64> unsure; // events, by their reason
    u64 unseen = 0;                    // calls without any event
    u64 right = 0;
    u64 unavailable = 0;
    u64 pointees = 0;   // right values behind implicit pointers
    u64 wrong = 0;      // sure events
    u64 miscounted = 0; // functions
    u64 known = 0;      // functions with either fault
    std::multimap<u64, std::string, std::greater<>> shortfalls; // by the calls without a sure event
};

// An unoptimised build reads the targets of the pointers that are implicit in the `optimised` one.
Spec spec_of(const std::string& function, bool at_return, const Subject* optimised) {
    Spec spec = parse_spec(function + (at_return ? "%return $params $retval?" : " $params"),
                           SpecSource::CommandLine);
    spec.shows_pointees = !at_return;
    for (const Probe& probe :
         optimised != nullptr ? std::span(optimised->probes) : std::span<const Probe>{})
        for (const Argument& argument : probe.arguments)
            if (probe.name == function && is_pointee(argument))
                add_argument(spec, {.name = argument.name,
                                    .root_name = argument.name.substr(1),
                                    .steps = {{Step::Kind::Dereference}},
                                    .optional = true});
    return spec;
}

Subject every_function(const std::string& binary, const std::vector<std::string>& functions,
                       const std::string& rounds, bool at_return, const Subject* optimised) {
    Subject subject{.binary = binary, .argument = rounds};
    Resolver resolver({.program = binary});
    for (const std::string& function : functions)
        try {
            Probe probe = resolver.resolve(spec_of(function, at_return, optimised));
            probe.name = function;
            // Without debug info, the result is whatever its register holds.
            if (!at_return || !probe.sites.at(0).file.empty())
                subject.probes.push_back(std::move(probe));
        } catch (const MissingPoint&) {
            continue; // no call of it has left any code, as the error says
        } catch (const Error&) {
            if (!at_return) // which no inlined call of a function may let be seen
                throw;
        }
    return subject;
}

// The lines at each return address, from the innermost inlined call outwards.
std::map<u64, std::vector<u64>> lines_of_stacks(const std::string& binary,
                                                const std::vector<Hit>& hits) {
    std::map<u64, std::vector<u64>> lines;
    std::string addresses;
    for (const Hit& hit : hits)
        for (const u64 address : hit.stack)
            if (lines.try_emplace(address).second)
                addresses += fmt::format("{:#x}\n", address - 1);
    testing::write_text(binary + ".calls", addresses);
    const std::string found = testing::shell(
        fmt::format("addr2line -aie '{0}' <'{0}.calls' | sed 's/.*://; s/ .*//'", binary));
    u64 address = 0;
    for (const std::string_view word : words(found))
        if (word.starts_with("0x"))
            address = parse_number(word).value() + 1;
        else
            lines[address].push_back(parse_number(word).value_or(0));
    return lines;
}

struct Call {
    const Hit* hit = nullptr;
    u64 line = 0;
    std::set<u64> outer_lines; // of the calls that led to it
};

class FunctionCheck {
public:
    FunctionCheck(const Probe* probe, std::vector<Call> calls,
                  const std::vector<const Hit*>& events)
        : probe_(probe), calls_(std::move(calls)) {
        for (const Hit* event : events)
            (event->unsure ? unsure_ : sure_).push_back(event);
        // Events that say more come first, so that vague ones do not take their calls.
        std::ranges::stable_sort(sure_, std::greater(), [](const Hit* event) {
            return std::pair(event->origin->inlined && event->origin->line != 0,
                             event->values.size());
        });
    }

    // Returns what is wrong, if anything is.
    std::string run(Score& score) const {
        score.functions++;
        score.calls += calls_.size();
        score.sure += std::min(sure_.size(), calls_.size());
        score.unseen += calls_.size() - std::min(sure_.size() + unsure_.size(), calls_.size());
        for (const Hit* event : unsure_)
            score.unsure[event->origin->doubt.name()]++;
        score.shortfalls.emplace(calls_.size() - std::min(sure_.size(), calls_.size()),
                                 fmt::format("{}: {} calls, {} sure events, {} unsure",
                                             calls_[0].hit->event, calls_.size(), sure_.size(),
                                             unsure_.size()));
        const std::string miscount = check_counts();
        return miscount.empty() ? check_values(score) : miscount;
    }

private:
    // Whether probec has told the user that the call may not give a sure event.
    [[nodiscard]] bool is_excused(const Call& call) const {
        return probe_ == nullptr || std::ranges::any_of(probe_->sites, [&](const Site& site) {
                   return ((site.doubt || site.skipped || site.unseen_exit) &&
                           (!site.inlined || site.line == call.line || site.line == 0)) ||
                          (site.skipped == Reason::NoCodeLeft &&
                           call.outer_lines.contains(site.line));
               });
    }

    [[nodiscard]] std::string check_counts() const {
        std::map<u64, i64> missing; // by line; 0 for events that do not tell theirs
        std::map<u64, i64> excused;
        for (const Call& call : calls_) {
            missing[call.line]++;
            excused[call.line] += is_excused(call);
        }
        for (const Hit* event : sure_)
            missing[event->origin->inlined ? event->origin->line : 0]--;
        // Where two calls were merged, the site of one is unsure and fires for both.
        std::map<u64, i64> unsure;
        for (const Hit* event : unsure_)
            if (event->origin->doubt == Reason::SharedAddress)
                unsure[event->origin->line]++;
        i64 least = 0;
        for (const auto& [line, count] : unsure)
            least -= std::max<i64>(count - missing[line], 0);
        i64 most = 0;
        const i64 spare = -std::exchange(missing[0], 0);
        for (const auto& [line, count] : missing) {
            if (count < 0)
                return fmt::format("MISCOUNTED: {} events too many from line {}", -count, line);
            least += std::max<i64>(count - excused[line], 0);
            most += count;
        }
        if (spare >= least && spare <= most)
            return "";
        std::string lines;
        for (const auto& [line, count] : missing)
            lines += count > excused[line] ? fmt::format(" {} ({})", line, count) : "";
        return fmt::format("MISCOUNTED: {} sure events for {} calls; not seen inlined: lines{}",
                           sure_.size(), calls_.size(), lines);
    }

    static bool is_comparable(const Call& call, const std::string& name) {
        return comparable_value(*call.hit, name).has_value();
    }

    static bool matches(const Hit& event, const Call& call) {
        return (!event.origin->inlined || event.origin->line == 0 ||
                event.origin->line == call.line) &&
               std::ranges::all_of(event.values, [&](const auto& value) {
                   return is_comparable(call, value.first)
                              ? call.hit->values.at(value.first) == value.second
                              : !call.hit->values.contains(value.first) ||
                                    !arena.contains(value.second);
               });
    }

    // Each event must be a call that no other is. The optimiser may have swapped neighbouring
    // calls, so the search goes forward from the last match, and then back.
    std::string check_values(Score& score) const {
        std::vector<const Hit*> owners(calls_.size());
        size_t next = 0;
        for (const Hit* event : sure_) {
            const auto fits = [&](size_t at) {
                return owners[at] == nullptr && matches(*event, calls_[at]);
            };
            size_t at = next;
            while (at < calls_.size() && !fits(at))
                at++;
            if (at == calls_.size())
                for (at = next - 1; at < calls_.size() && !fits(at);)
                    at--;
            if (at < calls_.size()) {
                owners[at] = event;
                next = at + 1;
            } else if (std::vector<bool> is_tried(calls_.size());
                       !displace(*event, owners, is_tried)) {
                return complaint(*event, calls_[std::min(next, calls_.size() - 1)]);
            }
        }
        for (size_t at = 0; at < calls_.size(); at++)
            for (const auto& [name, value] : calls_[at].hit->values)
                if (owners[at] == nullptr || !is_comparable(calls_[at], name))
                    continue;
                else if (name.starts_with('*'))
                    score.pointees += owners[at]->values.contains(name);
                else
                    (owners[at]->values.contains(name) ? score.right : score.unavailable)++;
        return "";
    }

    // Gives the event a call, and that call's event another, and so on: an augmenting path.
    bool displace(const Hit& event, std::vector<const Hit*>& owners,
                  std::vector<bool>& is_tried) const {
        for (size_t at = 0; at < calls_.size(); at++)
            if (!is_tried[at] && matches(event, calls_[at])) {
                is_tried[at] = true;
                if (owners[at] == nullptr || displace(*owners[at], owners, is_tried)) {
                    owners[at] = &event;
                    return true;
                }
            }
        return false;
    }

    static std::string complaint(const Hit& event, const Call& nearest) {
        std::string text =
            fmt::format("WRONG at {}, from line {}:", event.site, event.origin->line);
        for (const auto& [name, value] : event.values)
            if (is_comparable(nearest, name) && nearest.hit->values.at(name) != value)
                text +=
                    fmt::format(" {}={:#x} (not {:#x})", name, value, nearest.hit->values.at(name));
        return text;
    }

    const Probe* probe_;
    std::vector<Call> calls_;
    std::vector<const Hit*> sure_;
    std::vector<const Hit*> unsure_;
};

// This reports those that do not show. Other rounds or options may still show them.
bool is_known_failure(const Compiler& compiler, const std::string& library,
                      const std::string& function, const std::string& fault) {
    bool is_known = false;
    for (const KnownLibraryFailure& failure : known_library_failures()) {
        if (!compiler.is_among(failure.compilers) ||
            !names_function(failure.function, library, function))
            continue;
        if (fault.find(failure.fault) != std::string::npos)
            is_known = true;
        else
            fmt::print("{} {} {}: the known failure is not seen: {}\n", library, compiler.name,
                       function, failure.fault);
    }
    return is_known;
}

void compare(const std::string& folder, const std::string& rounds, const std::string& library,
             const Compiler& compiler, bool at_return, Score& score) {
    const std::string stem = fmt::format("{}/{}-{}", folder, library, compiler.name);
    build_library(compiler, library, stem, rounds, "");
    Resolver unoptimised({.program = stem + "-O0"});
    const std::vector<std::string> functions = library_functions(unoptimised);
    const Subject optimised =
        every_function(stem + compiler.level, functions, rounds, at_return, nullptr);
    Subject plain = every_function(stem + "-O0", functions, rounds, at_return, &optimised);
    plain.has_frame_pointers = true;
    const std::vector<Hit> truth = trace_with_ptrace(plain);
    const std::vector<Hit> hits = trace_with_ptrace(optimised);
    const auto lines = lines_of_stacks(plain.binary, truth);

    std::map<std::string, std::vector<Call>> calls;
    std::map<std::string, std::vector<const Hit*>> events;
    for (const Hit& hit : truth) {
        Call& call = calls[hit.event].emplace_back(
            Call{&hit, hit.origin->inlined ? hit.origin->line : lines.at(hit.stack.at(1)).at(0)});
        for (const u64 address : hit.stack)
            call.outer_lines.insert(lines.at(address).begin(), lines.at(address).end());
    }
    for (const Hit& hit : hits)
        events[hit.event].push_back(&hit);
    for (auto& [name, own] : calls) {
        const auto probe = std::ranges::find(optimised.probes, name, &Probe::name);
        const std::string fault = FunctionCheck(probe != optimised.probes.end() ? &*probe : nullptr,
                                                std::move(own), events[name])
                                      .run(score);
        const bool is_known = is_known_failure(compiler, library, name, fault);
        if (fault.empty())
            continue;
        (is_known ? score.known : fault.starts_with("WRONG") ? score.wrong : score.miscounted)++;
        fmt::print("{} {} {}: {}{}\n", library, compiler.name, name, is_known ? "known: " : "",
                   fault);
    }
}

bool prove_libraries(std::vector<std::string> arguments) {
    const bool at_return = std::erase(arguments, "--returns") != 0;
    constexpr const char* row = "{:>9} {:>9} {:>6} {:>6} {:>12} {:>11} {:>5} {:>10} {:>5}  {}\n";
    const Compiler& compiler = compiler_named(arguments.at(1));
    const std::string& rounds = arguments.at(2);
    const u64 floor = std::stoull(arguments.at(3));
    Score s;
    for (const std::string& library : std::span(arguments).subspan(4))
        compare(arguments[0], rounds, library, compiler, at_return, s);
    for (const auto& [missing, text] : s.shortfalls | std::views::take(shown_shortfalls))
        fmt::print("It falls short in {}\n", text);
    fmt::print("{} targets of implicit pointers are right\n", s.pointees);
    fmt::print(row, "functions", "calls", "sure", "unseen", "right values", "unavailable", "wrong",
               "miscounted", "known", "unsure events");
    const u64 sure = 100 * s.sure / std::max<u64>(s.calls, 1);
    fmt::print(row, s.functions, s.calls, fmt::format("{}%", sure),
               fmt::format("{}%", 100 * s.unseen / std::max<u64>(s.calls, 1)), s.right,
               s.unavailable, s.wrong, s.miscounted, s.known, s.unsure);
    const bool is_enough = sure >= floor && s.right >= s.unavailable;
    if (!is_enough)
        fmt::print("TOO FEW: {}% of calls must be sure, and half of their values read\n", floor);
    return s.wrong == 0 && s.miscounted == 0 && is_enough;
}

} // namespace
} // namespace probec::proof

int main(int count, char** values) {
    (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
    try {
        return probec::proof::prove_libraries({values + 1, values + count}) ? 0 : 1;
    } catch (const std::exception& error) {
        (void)std::fprintf(stderr, "probec_real_code: %s\n", error.what());
        return 2;
    }
}
