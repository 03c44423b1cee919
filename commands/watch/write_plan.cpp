#include "commands/watch/write_plan.h"

#include "commands/watch/watch_plan.h"
#include "commands/watch/watchpoints.h"
#include "common/base/report.h"
#include "prologue/condition.h"

#include <fmt/core.h>

namespace probec {
namespace {

Footprint checked_footprint(const Argument& argument, const std::string& label) {
    constexpr u64 most_bytes = PROBEC_WATCHPOINTS * sizeof(u64);
    const auto footprint = footprint_of(argument);
    if (!footprint || std::holds_alternative<StringAt>(*argument.location))
        fail(fmt::format("'{}' is not a variable or a member in memory{}", label,
                         argument.location ? "" : ": it is " + argument.reason.text()),
             "name one without operators or a suffix, as in inode->i_size");
    if (footprint->size > most_bytes)
        fail(fmt::format("'{}' has {} bytes, and the four debug registers cover at most {}", label,
                         footprint->size, most_bytes),
             "name one of its members");
    return *footprint;
}

void add_addresses(Site& site, const std::vector<WatchedValue>& values) {
    for (const WatchedValue& value : values) {
        const Argument own = site.arguments[argument_index(site, value.argument)];
        if (!own.location) {
            site.skipped = own.reason;
            return;
        }
        const Expr address = checked_footprint(own, value.label).address;
        const bool is_member = address->op == Op::Add && constant_of(address->operands[1]);
        site.arguments.push_back(
            hidden_word(address_argument(value.argument), address, own.on_entry));
        if (&value == values.data())
            site.arguments.push_back(hidden_word(
                owner_argument, is_member ? address->operands[0] : address, own.on_entry));
    }
}

} // namespace

Script read_writes(const WatchOptions& options) {
    Script script;
    for (const std::string& text : {options.from, options.until})
        if (!text.empty())
            with_spec(text, [&](const Spec& spec) { script.sections.push_back({spec}); });
    if (script.sections.empty() || options.from.empty())
        return script;
    ScriptSection& from = script.sections[0];
    from.spec.uses_breakpoints = false; // the debug registers are for the watch
    from.sink = ToRingBuffer{.awaited = owner_argument};
    if (!options.condition.empty())
        showing_spec(from.spec,
                     [&] { from.filter.condition = add_condition(from.spec, options.condition); });
    return script;
}

WritePlan plan_writes(const WatchOptions& options, const Script& script, Resolver& resolver) {
    WritePlan made{.has_from = !options.from.empty()};
    std::vector<ScriptSection> sections = script.sections;
    for (const std::string& text : options.writes) {
        WatchedValue& value = made.values.emplace_back(WatchedValue{text});
        Spec alone{.text = text};
        Spec& spec = made.has_from ? sections[0].spec : alone;
        showing_spec(spec, [&] {
            if (made.has_from)
                value.argument = add_term(spec, "--writes", text).argument;
            else
                std::tie(value.variable, value.target) = resolver.locate_global(spec);
        });
        if (!made.has_from && uses(checked_footprint(value.variable, text).address, Op::Cpu))
            fail(fmt::format("each CPU has its own '{}'", text),
                 "take one CPU's from a probe, with --from");
    }
    for (const ScriptSection& section : sections)
        showing_spec(section.spec, [&] {
            const Spec spec = resolver.with_labels(section.spec);
            Probe probe = resolver.resolve(spec);
            probe.watches_modules = false;
            for (const Diagnostic& warning : probe.warnings)
                warn(warning);
            if (made.has_from && &section == sections.data())
                for (Site& site : probe.sites)
                    add_addresses(site, made.values);
            made.plan.add_probe({std::move(probe), spec, section.filter, section.sink});
        });
    return made;
}

} // namespace probec
