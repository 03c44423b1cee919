#include "base/file.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/commands.h"
#include "events/decode.h"
#include "events/json.h"
#include "prologue/prologue.h"
#include "script/script.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace probec {
namespace {

// A spec has no reason to look like a file's name.
bool is_spec(const std::string& input) {
    const bool like_a_file = (input.ends_with(".c") || input.ends_with(".o")) &&
                             input.find_first_of("@=;:") == std::string::npos &&
                             input.find("->") == std::string::npos;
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

Value::Members json_of(const Plan& plan, const PlannedSite& planned, bool with_instructions) {
    const Site& site = planned.site;
    const bool in_program = site.target->kind == Target::Kind::Program;
    Value::Elements arguments;
    for (const Argument& argument : site.arguments)
        arguments.push_back(
            {Value::Members{{"name", word(argument.name)},
                            {"type", word(argument.type->name)},
                            {"location", optional_word(location_text(argument, site))},
                            {"reason", optional_word(argument.location ? "" : argument.reason)}}});
    Value::Members line{{"probe", word(plan.event_name(planned))},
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
                        {"skipped", optional_word(site.skipped)},
                        {"unsure", optional_word(site.doubt)},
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
    std::vector<std::string> parts;
    for (const auto& [kind, noun] : {std::pair(PROBEC_EXIT_RETURN, "return instruction"),
                                     std::pair(PROBEC_EXIT_AFTER_CALL, "call site"),
                                     std::pair(PROBEC_EXIT_RETURN_PROBE, "return probe")})
        if (const auto count = std::ranges::count(site.exits, kind, &Exit::kind); count != 0)
            parts.push_back(counted(static_cast<u64>(count), noun));
    return parts.empty() ? "a return probe" : join(parts, " and ");
}

std::vector<std::string> lines_of(const PlannedSite& planned) {
    const Site& site = planned.site;
    std::string heading = "  " + site_name(site);
    if (site.hook.kind == Hook::Kind::Address)
        heading += fmt::format(" at {:#x}", site.address);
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
        lines.push_back("    fires at " + exits_text(site));
    if (!site.unseen_exit.empty() && site.skipped.empty())
        lines.push_back("    not seen: " + site.unseen_exit);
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
    Resolver resolver(target_for(script, input.resolver));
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
