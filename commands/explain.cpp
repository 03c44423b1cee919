#include "commands/commands.h"
#include "commands/planning/program_choices.h"
#include "commands/planning/script.h"
#include "commands/planning/site_report.h"
#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/text.h"
#include "output/decode.h"
#include "output/json.h"
#include "prologue/prologue.h"

#include <fmt/core.h>

#include "loader/attach/attach_plan.h"
#include <algorithm>
#include <ranges>
#include <set>

namespace probec {
namespace {

// Whether explain's argument is a spec, and not the name of a script or an object.
bool is_spec(const std::string& input) {
    const bool like_a_file =
        (input.ends_with(".c") || input.ends_with(".o") || input.ends_with(".patch")) &&
        input.find_first_of("@=;:") == std::string::npos && input.find("->") == std::string::npos;
    return !input.empty() && !like_a_file && !is_file(input) && !input.starts_with("/dev/") &&
           input != "-";
}

std::string location_text(const Argument& argument, const Site& site) {
    return argument.location ? to_text(*argument.location, *site.target->arch) : "";
}

Value listing_of(const Code& code) {
    Value::Elements lines;
    for (std::string& line : disassemble(code))
        lines.push_back(word(std::move(line)));
    return {std::move(lines)};
}

// Mechanism names without repeats: that of the site's own address first, then those of its exits.
std::vector<std::string> mechanisms_of(const std::vector<AttachPoint>& points) {
    std::vector<std::string> names;
    for (const AttachPoint& point : std::views::reverse(points))
        if (!point.keeper && std::ranges::count(names, point.mechanism->name) == 0)
            names.emplace_back(point.mechanism->name);
    return names;
}

Value attachments_of(const std::vector<AttachPoint>& points) {
    Value::Elements all;
    for (const AttachPoint& point : points)
        all.push_back({Value::Members{{"mechanism", word(std::string(point.mechanism->name))},
                                      {"base", optional_word(point.address.base)},
                                      {"address", {Value::Pointer{point.address.offset}}},
                                      {"on_entry", {point.on_entry}},
                                      {"keeper", {point.keeper.has_value()}}}});
    return {std::move(all)};
}

Value::Members json_of(const Plan& plan, size_t index, const AttachPolicy& policy,
                       bool with_instructions) {
    const PlannedSite& planned = plan.sites[index];
    const Site& site = planned.site;
    const bool in_program = site.target->kind == Target::Kind::Program;
    Value::Elements arguments;
    for (const Argument& argument : site.arguments) {
        const Reason reason = argument.location ? Reason() : argument.reason;
        arguments.push_back(
            {Value::Members{{"name", word(argument.name)},
                            {"type", word(argument.type->name)},
                            {"location", optional_word(location_text(argument, site))},
                            {"reason", optional_word(reason.text())},
                            {"reason_code", optional_word(reason.name())}}});
    }
    Value::Members line{
        {"probe", word(plan.event_name(planned))},
        {"symbol", word(site.symbol)},
        {"offset", {site.offset}},
        {"address", {Value::Pointer{site.address}}},
        {"function", word(site.function)},
        {"module", optional_word(in_program ? "" : site.target->name)},
        {"program", optional_word(in_program ? site.target->name : "")},
        {"file", optional_word(site.file)},
        {"line", site.line != 0 ? Value{site.line} : Value{}},
        {"inlined", {site.inlined}},
        {"variant", planned.variant ? Value{*planned.variant} : Value{}},
        {"skipped", optional_word(site.skipped.text())},
        {"skipped_code", optional_word(site.skipped.name())},
        {"unsure", optional_word(site.doubt.text())},
        {"unsure_code", optional_word(site.doubt.name())},
        {"guard", optional_word(site.guard ? to_text(site.guard, *site.target->arch) : "")},
        {"stand_in", {site.is_stand_in}},
        {"at_call", {site.is_at_call}},
        {"attach", attachments_of(plan_attachment(plan, index, policy))},
        {"args", {std::move(arguments)}}};
    if (with_instructions && planned.variant) {
        const Variant& variant = plan.variants[*planned.variant];
        line.push_back({"insns", listing_of(variant.code)});
        if (variant.entry)
            line.push_back({"entry_insns", listing_of(*variant.entry)});
    }
    return line;
}

std::string exits_text(const Site& site) {
    if (site.inlined || site.is_at_call)
        return counted(site.exits.size(), "instruction") + " after the call";
    std::vector<std::string> parts;
    for (const auto& [kind, noun] : {std::pair(PROBEC_EXIT_RETURN, "return instruction"),
                                     std::pair(PROBEC_EXIT_AFTER_CALL, "call site"),
                                     std::pair(PROBEC_EXIT_RETURN_PROBE, "return probe")})
        if (const auto count = std::ranges::count(site.exits, kind, &Exit::kind); count != 0)
            parts.push_back(counted(static_cast<u64>(count), noun));
    return parts.empty() ? "a return probe" : join(parts, " and ");
}

std::vector<std::string> argument_lines(const Site& site) {
    size_t name_width = 0;
    size_t type_width = 0;
    for (const Argument& argument : site.arguments) {
        name_width = std::max(name_width, argument.name.size());
        type_width = std::max(type_width, argument.type->name.size());
    }
    std::vector<std::string> lines;
    for (const Argument& argument : site.arguments)
        if (argument.location || !is_pointee(argument))
            lines.push_back(fmt::format(
                "    {:{}}  {:{}}  {}", argument.name, name_width, argument.type->name, type_width,
                argument.location
                    ? location_text(argument, site) + (argument.on_entry ? " on entry" : "")
                    : "unavailable: " + argument.reason.text()));
    return lines;
}

std::vector<std::string> lines_of(const PlannedSite& planned,
                                  const std::vector<AttachPoint>& points) {
    const Site& site = planned.site;
    std::string heading = "  " + site_name(site);
    if (site.trigger.has_address())
        heading += fmt::format(" at {:#x}", site.address);
    if (site.inlined)
        heading += fmt::format(", in inlined {}", site.function);
    if (site.is_at_call)
        heading += fmt::format(", at a call of {}", site.function);
    if (!site.file.empty())
        heading += fmt::format(", {}:{}", site.file, site.line);
    if (planned.variant)
        heading += fmt::format(", variant {}, by {}", *planned.variant,
                               join(mechanisms_of(points), " and "));
    std::vector<std::string> lines{heading};
    if (site.skipped)
        lines.push_back("    skipped: " + site.skipped.text());
    if (site.doubt)
        lines.push_back("    unsure: " + site.doubt.text());
    if (site.skipped && site.needs_breakpoint)
        lines.emplace_back("    a hardware breakpoint would do, if the probe had few such sites");
    if (site.is_stand_in && !site.skipped)
        lines.emplace_back(
            "    worked out from the source, at the statement or the test before it");
    if (site.guard)
        lines.push_back("    only if " + to_text(site.guard, *site.target->arch));
    if (!kept_words(site).empty() && !site.skipped)
        lines.emplace_back(
            "    kept() and passed() come from a second probe, earlier in the same call");
    const bool by_trampoline = !points.empty() && points[0].trampoline;
    if (!points.empty() && site.jump_at == points[0].address)
        lines.push_back(
            fmt::format("    attached at {:#x}, which sees the same and has room for a jump",
                        site.jump_at->offset));
    if (site.at_return && !site.skipped)
        lines.push_back("    fires at " +
                        (by_trampoline ? "the end of its trampoline" : exits_text(site)));
    if (site.unseen_exit && !site.skipped && !by_trampoline)
        lines.push_back("    not seen: " + site.unseen_exit.text());
    for (size_t i = 0; i < site.saved.size(); i++)
        lines.push_back(fmt::format("    saved{} = {} on entry", i,
                                    to_text(site.saved[i], *site.target->arch)));
    std::ranges::move(argument_lines(site), std::back_inserter(lines));
    return lines;
}

void add_listing(std::vector<std::string>& lines, const std::string& title, const Code& code) {
    lines.push_back(fmt::format("  {}, with {} bytes of stack:", title, code.stack_size));
    for (const std::string& instruction : disassemble(code))
        lines.push_back("  " + instruction);
}

std::string text_of(const Plan& plan, size_t probe, const AttachPolicy& policy,
                    bool with_instructions) {
    std::vector<std::string> lines(1);
    std::set<size_t> variants;
    size_t sites = 0;
    size_t skipped = 0;
    size_t unsure = 0;
    for (size_t index = 0; index < plan.sites.size(); index++) {
        const PlannedSite& planned = plan.sites[index];
        if (planned.probe != probe)
            continue;
        sites++;
        skipped += !planned.variant;
        unsure += bool(planned.site.doubt);
        if (planned.variant)
            variants.insert(*planned.variant);
        std::ranges::move(lines_of(planned, plan_attachment(plan, index, policy)),
                          std::back_inserter(lines));
    }
    lines[0] = fmt::format("{}: {}, {}{}{}", plan.probes[probe].probe.name, counted(sites, "site"),
                           counted(variants.size(), "variant"),
                           skipped != 0 ? fmt::format(", {} skipped", skipped) : "",
                           unsure != 0 ? fmt::format(", {} unsure", unsure) : "");
    for (const size_t index : with_instructions ? variants : std::set<size_t>{}) {
        const Variant& variant = plan.variants[index];
        if (variant.entry)
            add_listing(lines, fmt::format("variant {} on entry", index), *variant.entry);
        add_listing(lines, fmt::format("variant {}", index), variant.code);
    }
    std::string text;
    for (const std::string& line : lines)
        text += printable(line) + '\n';
    return text;
}

} // namespace

int explain_command(const ExplainOptions& options) {
    ScriptOptions input = options.script;
    input.resolver = with_build_tree(input.resolver);
    if (is_spec(input.input))
        input.specs.insert(input.specs.begin(), std::exchange(input.input, {}));
    const Script script = read_script(input);
    check_choices(input.programs, {&script});
    Resolver resolver(target_for(script, input.resolver));
    const Plan plan = plan_script(script, resolver);
    const AttachPolicy policy{
        .kernel_has = std::bind_front(&Resolver::kernel_has, &resolver),
        .choice = options.mechanism,
        .is_preemptible = (!input.resolver.kernel.empty() && !resolver.is_running_kernel()) ||
                          preempts_kernel_code(),
        .kernel_types = std::bind_front(&Resolver::kernel_btf, &resolver)};
    if (options.mechanism != MechanismChoice::Auto)
        report_mechanisms(plan, policy);

    std::string text;
    if (options.json)
        for (size_t site = 0; site < plan.sites.size(); site++)
            text += json_line(json_of(plan, site, policy, options.instructions));
    else
        for (size_t probe = 0; probe < plan.probes.size(); probe++)
            text += text_of(plan, probe, policy, options.instructions);
    print(text);
    return 0;
}

} // namespace probec
