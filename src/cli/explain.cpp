#include "base/file.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/script.h"
#include "events/event.h"
#include "events/json.h"
#include "prologue/prologue.h"

#include <fmt/core.h>

#include <set>

namespace probec {
namespace {

// A spec has no reason to look like a file's name.
bool is_spec(const std::string& input) {
    const bool like_a_file = (input.ends_with(".c") || input.ends_with(".o")) &&
                             input.find_first_of("@=;") == std::string::npos;
    return !input.empty() && !like_a_file && !is_file(input) && !input.starts_with("/dev/");
}

std::string location_text(const Argument& argument, const Site& site) {
    return argument.location ? to_text(*argument.location, *site.target->arch) : "";
}

Json json_of(const Plan& plan, const PlannedSite& planned, bool with_instructions) {
    const Site& site = planned.site;
    const bool in_program = site.target->kind == Target::Kind::Program;
    Json line;
    line["probe"] = plan.probes[planned.probe].probe.name;
    line["symbol"] = site.symbol;
    line["offset"] = site.offset;
    line["address"] = fmt::format("{:#x}", site.address);
    line["function"] = site.function;
    line["module"] = optional_text(in_program ? "" : site.target->name);
    line["program"] = optional_text(in_program ? site.target->name : "");
    line["file"] = optional_text(site.file);
    line["line"] = site.line != 0 ? Json(site.line) : Json();
    line["inlined"] = site.inlined;
    line["variant"] = planned.variant ? Json(*planned.variant) : Json();
    line["skipped"] = optional_text(site.skipped);
    line["unsure"] = optional_text(site.doubt);
    line["args"] = Json::array();
    for (const Argument& argument : site.arguments)
        line["args"].push_back(
            {{"name", argument.name},
             {"type", argument.type->name},
             {"location", optional_text(location_text(argument, site))},
             {"reason", optional_text(argument.location ? "" : argument.reason)}});
    if (with_instructions && planned.variant) {
        const Variant& variant = plan.variants[*planned.variant];
        line["insns"] = disassemble(variant.code);
        if (variant.entry)
            line["entry_insns"] = disassemble(*variant.entry);
    }
    return line;
}

std::vector<std::string> lines_of(const PlannedSite& planned) {
    const Site& site = planned.site;
    std::string heading = fmt::format("  {} at {:#x}", site_name(site), site.address);
    if (site.inlined)
        heading += fmt::format(", in inlined {}", site.function);
    if (!site.file.empty())
        heading += fmt::format(", {}:{}", site.file, site.line);
    if (planned.variant)
        heading += fmt::format(", variant {}", *planned.variant);
    std::vector<std::string> lines{heading};
    if (!site.skipped.empty())
        lines.push_back("    skipped: " + site.skipped);
    if (!site.doubt.empty())
        lines.push_back("    unsure: " + site.doubt);
    if (site.at_return && site.skipped.empty())
        lines.push_back("    fires at " + (site.exits.empty()
                                               ? "a return probe"
                                               : counted(site.exits.size(), "return instruction")));
    for (size_t i = 0; i < site.saved.size(); i++)
        lines.push_back(fmt::format("    saved{} = {} on entry", i,
                                    to_text(site.saved[i], *site.target->arch)));
    size_t name_width = 0;
    size_t type_width = 0;
    for (const Argument& argument : site.arguments) {
        name_width = std::max(name_width, argument.name.size());
        type_width = std::max(type_width, argument.type->name.size());
    }
    for (const Argument& argument : site.arguments)
        lines.push_back(fmt::format("    {:{}}  {:{}}  {}", argument.name, name_width,
                                    argument.type->name, type_width,
                                    argument.location ? location_text(argument, site) +
                                                            (argument.on_entry ? " on entry" : "")
                                                      : "unavailable: " + argument.reason));
    return lines;
}

void add_listing(std::vector<std::string>& lines, const std::string& title, const Code& code) {
    lines.push_back(fmt::format("  {}, with {} bytes of stack:", title, code.stack_size));
    for (const std::string& instruction : disassemble(code))
        lines.push_back("  " + instruction);
}

std::string text_of(const Plan& plan, size_t probe, bool with_instructions) {
    std::vector<std::string> lines(1);
    std::set<size_t> variants;
    size_t sites = 0;
    size_t skipped = 0;
    size_t unsure = 0;
    for (const PlannedSite& planned : plan.sites) {
        if (planned.probe != probe)
            continue;
        sites++;
        skipped += !planned.variant;
        unsure += !planned.site.doubt.empty();
        if (planned.variant)
            variants.insert(*planned.variant);
        std::ranges::move(lines_of(planned), std::back_inserter(lines));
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
    if (is_spec(input.input))
        input.specs.insert(input.specs.begin(), std::exchange(input.input, {}));
    const Script script = read_script(input);
    Resolver resolver(input.resolver);
    const Plan plan = plan_script(script, resolver);

    std::string text;
    if (options.json)
        for (const PlannedSite& planned : plan.sites)
            text += json_line(json_of(plan, planned, options.instructions));
    else
        for (size_t probe = 0; probe < plan.probes.size(); probe++)
            text += text_of(plan, probe, options.instructions);
    print(text);
    return 0;
}

} // namespace probec
