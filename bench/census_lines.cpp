// probec_census_lines VMLINUX SOURCE STEP
//     Tries every line of the out-of-line functions in each STEPth unit, and every scalar variable
//     at the sure ones.

#include "common/base/text.h"
#include "common/model/limits.h"
#include "probes/locations/parameters.h"
#include "probes/names/kernel_names.h"
#include "probes/sites/catalog.h"
#include "probes/sites/describe.h"
#include "probes/sites/line_stand_ins.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

struct LineCensus {
    std::map<std::string, u64> outcomes;
    std::map<std::string, u64> lines; // on which a statement begins, by their sites
    u64 variables = 0;
    u64 sites = 0;
    u64 whole_sites = 0; // with every variable
};

// A local is left out up to the line of the first assignment that its function writes out.
bool may_have_value(const FunctionSource& source, const Argument& variable, u64 line) {
    const Tokens body = source.body();
    const auto first = std::ranges::adjacent_find(body, [&](const Token& name, const Token& next) {
        return name == variable.name && next == "=";
    });
    return first != body.end() && first->line < line && variable.reason != Reason::NotAssignedYet;
}

void count_site(const Site& site, const FunctionSource& source,
                const std::vector<std::string>& parameters, LineCensus& census) {
    bool is_whole = true;
    for (const Argument& variable : site.arguments) {
        if (!variable.type || variable.type->is_copied() ||
            (std::ranges::count(parameters, variable.name) == 0 &&
             !may_have_value(source, variable, site.line)))
            continue;
        Site alone{.arguments = {variable}};
        census.outcomes[!variable.location          ? variable.reason.name()
                        : kept_words(alone).empty() ? "readable"
                                                    : "readable, by other probes"]++;
        census.variables++;
        is_whole &= variable.location.has_value();
    }
    census.sites++;
    census.whole_sites += is_whole ? 1 : 0;
}

std::string outcome_of(const std::vector<Candidate>& line) {
    const auto any = [&](const auto& holds) { return std::ranges::any_of(line, holds); };
    return line.empty()                                                   ? "no site"
           : any([](const Candidate& one) { return bool(one.skipped); })  ? "a skipped site"
           : any([](const Candidate& one) { return bool(one.doubt); })    ? "an unsure site"
           : any([](const Candidate& one) { return bool(one.stand_in); }) ? "sure, by a stand-in"
                                                                          : "sure";
}

void count_lines(const Function& function, KernelNames& names, LineCensus& census) {
    static const Spec spec = parse_spec("f $vars", SpecSource::CommandLine);
    const auto source = FunctionSource::of(function, 0);
    if (!source)
        return;
    std::vector<std::string> parameters;
    std::ranges::transform(parameters_of(function.die()), std::back_inserter(parameters), name_of);
    for (u64 line = source->first_line() + 1; line <= source->last_line(); line++) {
        const std::vector<u32>& files = files_of(function, 0);
        const std::vector<Candidate> all =
            line_candidates_or_stand_ins(function, files, line, names).found;
        if (source->first_statement_on(line) != nullptr)
            census.lines[outcome_of(all)]++;
        for (const Candidate& one : all)
            if (one.instance == 0 && !one.doubt && !one.skipped)
                count_site(Describer(spec, limits::default_string_bytes, names)
                               .describe(function.image, one)[0],
                           *source, parameters, census);
    }
}

double percent(u64 part, u64 whole) {
    return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

void take_line_census(const std::vector<std::string>& arguments) {
    Catalog catalog({.kernel = arguments.at(0)});
    Sources sources({arguments.at(1)});
    Image& kernel = catalog.kernel();
    kernel.sources = &sources;
    KernelNames names({.kernel = kernel.code()->path()}, [&]() -> Image& { return kernel; });
    const u64 step = std::max<u64>(std::stoull(arguments.at(2)), 1);
    LineCensus census;
    u64 units = 0;
    for (const Die root : kernel.dwarf()->units())
        if (units++ % step == 0)
            for_each_function(kernel, Unit(*kernel.dwarf(), root),
                              [&](const Function& one) { count_lines(one, names, census); });
    u64 lines = 0;
    for (const auto& [outcome, count] : census.lines)
        lines += count;
    fmt::print("{}\n", counted(lines, "line"));
    for (const auto& [outcome, count] : census.lines)
        fmt::print("{:8} {:6.2f}%  {}\n", count, percent(count, lines), outcome);
    fmt::print("{} at {}, of which {:.1f}% have every one\n", counted(census.variables, "variable"),
               counted(census.sites, "site"), percent(census.whole_sites, census.sites));
    for (const auto& [outcome, count] : census.outcomes)
        fmt::print("{:8} {:6.2f}%  {}\n", count, percent(count, census.variables), outcome);
}

} // namespace
} // namespace probec

int main(int count, char** values) {
    try {
        probec::take_line_census({values + 1, values + count});
    } catch (const std::exception& error) {
        (void)std::fprintf(stderr, "probec_census_lines: %s\n", error.what());
        return 2;
    }
}
