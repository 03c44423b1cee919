// probec_census VMLINUX --list FILE [SOURCE]
//     Tries every parameter of every inlined call, and lists a function for each shape of prologue.
// probec_census VMLINUX --load FILE
//     On that kernel, gives the verifier the prologues of each shape that was listed.

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "loader/loader.h"
#include "probes/locations/parameters.h"
#include "probes/sites/catalog.h"
#include "probes/sites/describe.h"
#include "probes/sites/written_calls.h"
#include "prologue/prologue.h"

#include <fmt/core.h>

#include "probes/names/kernel_names.h"
#include <algorithm>
#include <ranges>
#include <set>

namespace probec {
namespace {

// By cause, and then by the inlined function.
using Counts = std::map<std::string, std::map<std::string, u64>>;

constexpr int examples_per_cause = 3;

struct Census {
    u64 calls = 0;
    u64 entries = 0; // a call has one for each copy that the compiler made of it
    u64 parameters = 0;
    Counts outcomes;
    Counts completeness;
    Counts refusals;
    Counts doubts;
    std::map<std::string, Site> shapes;
    std::set<u64> examples; // the address of a function for each shape
};

// The instructions, without the constants and offsets that do not change what they do.
std::string shape_of(const Code& code) {
    std::string shape;
    for (const bpf_insn& insn : code.instructions)
        shape += fmt::format("{:x}.{}.{}.{} ", insn.code, int{insn.dst_reg}, int{insn.src_reg},
                             insn.code == call_opcode ? insn.imm : 0);
    return shape;
}

std::string outcome_of(const Argument& argument) {
    if (!argument.location)
        return argument.reason.name();
    const auto has = [&](Op op) {
        return std::ranges::any_of(trees_of(*argument.location),
                                   [&](const Expr& tree) { return uses(tree, op); });
    };
    return is_pointee(argument) ? "an implicit pointer, whose target is shown"
           : has(Op::Fail)      ? "readable, for calls from its own file"
           : has(Op::Kept)      ? "readable, by a second probe"
                                : "readable";
}

void count_parameters(const Site& site, size_t declared, Census& census) {
    census.parameters += declared;
    if (site.arguments.empty() && declared != 0)
        census.outcomes[Reason(Reason::AmbiguousInlinedCall).name()][site.function] += declared;
    size_t readable = 0;
    size_t pointees = 0;
    for (const Argument& argument : site.arguments) {
        if (find_argument(site.arguments, '*' + argument.name) != nullptr)
            continue;
        census.outcomes[outcome_of(argument)][site.function + "." + argument.name]++;
        if (!argument.location)
            continue;
        (is_pointee(argument) ? pointees : readable)++;
        Site alone = site;
        alone.arguments = {argument};
        alone.needs_breakpoint = false;
        census.shapes.try_emplace(shape_of(prologue(alone, nullptr)), alone);
    }
    census.completeness[readable == declared              ? "every parameter"
                        : readable + pointees == declared ? "every parameter, or its target"
                                                          : "not every parameter"][site.function]++;
}

// `sites` are those of one entry of a call.
std::string acceptance_of(const std::vector<Site>& sites) {
    const Site& first = sites[0];
    if (const auto refused =
            std::ranges::find_if(sites, [](const Site& site) { return bool(site.skipped); });
        refused != sites.end())
        return refused->needs_breakpoint ? "a hardware breakpoint: " + refused->skipped.name()
                                         : refused->skipped.name();
    return sites.size() > 1            ? "kprobes on several edges"
           : !first.guard              ? "a kprobe"
           : kept_words(first).empty() ? "a kprobe with a guard"
                                       : "a kprobe with a guard and a second probe";
}

void count_function(const Function& function, KernelNames& names, Census& census) {
    Spec spec = parse_spec("f $params", SpecSource::CommandLine);
    spec.shows_pointees = true;
    const size_t shapes_before = census.shapes.size();
    for (size_t i = 1; i < function.instances.size(); i++) {
        const std::vector<Candidate> candidates = entries_or_stand_ins(function, i, names);
        const auto declared =
            std::ranges::count_if(parameters_of(function.instances[i].die),
                                  [](Die one) { return name_of(one)[0] != '\0'; });
        census.calls += !candidates.empty();
        for (const Candidate& candidate : candidates) {
            const std::vector<Site> sites = Describer(spec, limits::default_string_bytes, names)
                                                .describe(function.image, candidate);
            census.entries++;
            census.refusals[acceptance_of(sites)][candidate.name]++;
            census.doubts[(sites[0].doubt ? sites[0].doubt.name() : "sure") +
                          (function.unit.is_c ? "" : ", not in C")][candidate.name]++;
            count_parameters(sites[0], static_cast<size_t>(declared), census);
        }
    }
    if (census.shapes.size() != shapes_before)
        census.examples.insert(function.entry());
}

// Of all functions, or only of those in `wanted`.
Census take_census(Image& kernel, const std::set<u64>* wanted) {
    Census census;
    KernelNames names({.kernel = kernel.code()->path()}, [&]() -> Image& { return kernel; });
    for (const Die root : kernel.dwarf()->units()) {
        const auto has_wanted = [&](const Range& range) {
            return wanted->lower_bound(range.begin) != wanted->lower_bound(range.end);
        };
        if (wanted != nullptr && std::ranges::none_of(ranges_of(root), has_wanted))
            continue;
        const Unit unit(*kernel.dwarf(), root);
        for_each_function(kernel, unit, [&](const Function& function) {
            if (wanted == nullptr || wanted->contains(function.entry()))
                count_function(function, names, census);
        });
    }
    return census;
}

void print_table(const std::string& title, const Counts& counts, u64 total) {
    std::multimap<u64, std::string, std::greater<>> rows;
    for (const auto& [cause, functions] : counts) {
        u64 sum = 0;
        for (const auto& [name, count] : functions)
            sum += count;
        std::multimap<u64, std::string, std::greater<>> ranked;
        for (const auto& [name, count] : functions)
            ranked.emplace(count, name);
        std::string label = fmt::format("{:46} most of all", cause);
        for (const auto& [count, name] : ranked | std::views::take(examples_per_cause))
            label += fmt::format(" {} ({})", name, count);
        rows.emplace(sum, label);
    }
    fmt::print("\n{}\n", title);
    for (const auto& [count, label] : rows)
        fmt::print("{:8} {:6.2f}%  {}\n", count,
                   100.0 * static_cast<double>(count) / static_cast<double>(total), label);
}

// Gives the number that were refused.
u64 load_all(const Census& census, const Image& kernel) {
    Plan plan;
    plan.add_probe({});
    for (const auto& [shape, site] : census.shapes) {
        Site copy = site;
        copy.skipped = {};
        plan.add_sites(0, {copy});
    }
    Loader loader(plan, {},
                  {.buffer_bytes = 4096,
                   .kernel = kernel.target(),
                   .linked_symbol = [](const std::string&) { return std::nullopt; }});
    u64 refused = 0;
    for (const PlannedSite& planned : plan.sites) {
        try {
            loader.load(planned, plan.variants[planned.variant.value_or(0)].code,
                        mechanism::kprobe);
        } catch (const Error& error) {
            refused++;
            fmt::print("{}+{}: {}", planned.site.symbol, planned.site.offset,
                       render(error.diagnostic, "error"));
        }
    }
    fmt::print("\nthe verifier refused {} of {}\n", refused, counted(plan.sites.size(), "shape"));
    return refused;
}

// The list is the number of shapes, and then the functions' addresses.
bool load_listed(Image& kernel, const std::string& list) {
    std::set<u64> wanted;
    const auto numbers = words(list);
    for (const std::string_view address : std::span(numbers).subspan(1))
        wanted.insert(parse_number(address).value_or(0));
    const Census census = take_census(kernel, &wanted);
    return load_all(census, kernel) == 0 && census.shapes.size() == parse_number(numbers[0]);
}

int run(const std::vector<std::string>& arguments) {
    const bool load = arguments.at(1) == "--load";
    Catalog catalog(
        {.kernel = arguments[0], .traced = load ? std::optional(Traced{}) : std::nullopt});
    if (load)
        return load_listed(catalog.kernel(), read_file(arguments.at(2), 1 << 20)) ? 0 : 1;
    Sources sources({arguments.begin() + 3, arguments.end()});
    catalog.kernel().sources = &sources;
    const Census census = take_census(catalog.kernel(), nullptr);
    print_table(fmt::format("{} of {}", counted(census.parameters, "parameter"),
                            counted(census.calls, "inlined call")),
                census.outcomes, census.parameters);
    for (const auto& [title, counts] :
         {std::pair("their parameters", &census.completeness),
          std::pair("how they are probed", &census.refusals), std::pair("doubt", &census.doubts)})
        print_table(fmt::format("{} entries, by {}", census.entries, title), *counts,
                    census.entries);
    fmt::print("\n{} of prologue\n", counted(census.shapes.size(), "distinct shape"));
    std::string list = std::to_string(census.shapes.size());
    for (const u64 address : census.examples)
        list += fmt::format("\n{:#x}", address);
    write_file(arguments.at(2), bytes_of(list));
    return 0;
}

} // namespace
} // namespace probec

int main(int count, char** values) {
    try {
        return probec::run({values + 1, values + count});
    } catch (const std::exception& error) {
        (void)std::fprintf(stderr, "probec_census: %s\n", error.what());
        return 2;
    }
}
