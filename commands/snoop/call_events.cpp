#include "commands/snoop/call_events.h"

#include "common/model/errno_names.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

Value without_zeros(Value value) {
    if (struct_members(value) != nullptr)
        drop_zeros(std::get<Value::Members>(value.is));
    return value;
}

bool is_shown(const Argument& argument) {
    return !argument.hidden && argument.name != result_argument &&
           argument.reason != Reason::NotAVariable;
}

Value shown(Value value, const SnoopOptions& options) {
    return options.shows_zeros ? std::move(value) : without_zeros(std::move(value));
}

// The visible arguments in the site's own order; the sites of a glob share one merged list.
std::vector<const Argument*> shown_arguments(const Site& site) {
    std::vector<const Argument*> all;
    for (const Argument& argument : site.arguments)
        if (is_shown(argument))
            all.push_back(&argument);
    std::ranges::stable_sort(all, {}, &Argument::own_order);
    return all;
}

} // namespace

Value result_of(Value value) {
    const auto* pointer = std::get_if<Value::Pointer>(&value.is);
    if (pointer == nullptr || pointer->address < static_cast<u64>(-highest_errno))
        return value;
    return formatted(fmt::format("ERR_PTR(-{})", errno_name(-pointer->address)), value);
}

Event entry_event(const Sighting& seen, u64 depth, const SnoopOptions& options) {
    Event event = seen.event;
    event.details = {{"event", word("entry")}, {"depth", {depth}}};
    // With --diff, --lines or --calls, omit the structs behind pointers: they would bury the
    // changes.
    const bool is_brief = options.shows_changes || options.shows_lines || options.call_depth != 0;
    for (const Argument* argument : shown_arguments(seen.site))
        if (const Value* plain = seen.readings.find(argument->name)) {
            const Value tree = seen.readings.tree(argument->name, false);
            const bool is_large = struct_members(tree) != nullptr;
            event.arguments.push_back(
                {argument->name, shown(is_brief && is_large ? *plain : tree, options)});
        }
    return event;
}

Event return_event(const Sighting& seen, u64 depth, const SnoopOptions& options) {
    Event event = seen.event;
    event.kind = Event::Kind::Return;
    event.stack.reset();
    event.details = {{"event", word("return")}, {"depth", {depth}}};
    for (const Argument& argument : seen.site.arguments)
        if (argument.name == result_argument && argument.reason != Reason::NoResult)
            event.details.push_back(
                {"ret", result_of(shown(seen.readings.tree(argument.name, false), options))});
    if (const u64 began = seen.readings.number(began_argument); began != 0)
        event.details.push_back({"duration", {event.time - began}});
    if (!options.shows_changes)
        return event;
    Value::Members changes;
    for (const Argument* argument : shown_arguments(seen.site))
        add_changes(changes, argument->name, seen.readings.tree(argument->name, false),
                    seen.readings.tree(argument->name, true));
    event.details.push_back({"changes", {std::move(changes)}});
    return event;
}

} // namespace probec
