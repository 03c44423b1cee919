#include "commands/inspect/readings.h"

#include "output/decode.h"

#include <fmt/core.h>

namespace probec {

void add_hidden(Spec& spec, const char* name, ArgumentSpec::Root root) {
    add_argument(
        spec,
        {.name = name, .root = root, .span = spec.point.span, .hidden = true, .optional = true});
}

Readings::Readings(const probec_record& header, Bytes payload, const PlannedSite& planned,
                   EventMaker& maker) {
    for (size_t i = 0; i < planned.site.arguments.size(); i++) {
        const Argument& argument = planned.site.arguments[i];
        if (header.kind == PROBEC_RECORD_ENTRY && !argument.on_entry)
            continue;
        Value& value = values_[argument.name] =
            decode_argument(payload, planned.site, planned.layout, i);
        maker.name_code(value, header.pid);
    }
}

const Value* Readings::find(std::string_view name) const {
    const auto found = values_.find(name);
    return found != values_.end() ? &found->second : nullptr;
}

u64 Readings::number(std::string_view name) const {
    return number_in(find(name)).value_or(0);
}

const Value* Readings::reading(const std::string& name, bool at_return) const {
    const Value* again = at_return ? find('@' + name) : nullptr;
    return again != nullptr ? again : find(name);
}

Value Readings::grow(Value value, const std::string& path, bool at_return) const {
    if (auto* members = std::get_if<Value::Members>(&value.is)) {
        for (NamedValue& member : *members)
            member.value = grow(std::move(member.value),
                                path + (path.ends_with("->") ? "" : ".") + member.name, at_return);
        return value;
    }
    const Value* pointee = reading('*' + path, at_return);
    if (pointee == nullptr || !is_available(*pointee))
        return value;
    Value whole = std::holds_alternative<Value::Members>(pointee->is)
                      ? grow(*pointee, path + "->", at_return)
                      : Value{Value::Members{{"*", *pointee}}};
    auto& members = std::get<Value::Members>(whole.is);
    members.insert(members.begin(), {"&", std::move(value)});
    return whole;
}

Value Readings::tree(const std::string& name, bool at_return) const {
    const Value* value = reading(name, at_return);
    return grow(value != nullptr ? *value : Value{}, name, at_return);
}

Value change_value(const Value* old, Value now) {
    Value::Members sides{{"new", std::move(now)}};
    if (old != nullptr)
        sides.insert(sides.begin(), {"old", *old});
    return {std::move(sides)};
}

void add_changes(Value::Members& changes, const std::string& path, const Value& old,
                 const Value& now) {
    const auto* before = std::get_if<Value::Members>(&old.is);
    const auto* after = std::get_if<Value::Members>(&now.is);
    const Value* old_address = before != nullptr ? find_value(*before, "&") : nullptr;
    const Value* new_address = after != nullptr ? find_value(*after, "&") : nullptr;
    // If the pointer itself changed, report only that: the members belong to different objects.
    const Value& old_self = old_address != nullptr ? *old_address : old;
    const Value& new_self = new_address != nullptr ? *new_address : now;
    const bool is_same = to_text(old_self) == to_text(new_self);
    if (before != nullptr && after != nullptr && before->size() == after->size() &&
        (old_address != nullptr) == is_same) {
        for (size_t i = 0; i < before->size(); i++) {
            const std::string& name = (*before)[i].name;
            add_changes(changes,
                        name == "*" ? '*' + path
                                    : path + (old_address != nullptr ? "->" : ".") + name,
                        (*before)[i].value, (*after)[i].value);
        }
        return;
    }
    const auto* old_elements = std::get_if<Value::Elements>(&old.is);
    const auto* new_elements = std::get_if<Value::Elements>(&now.is);
    if (!is_same && old_elements != nullptr && new_elements != nullptr &&
        old_elements->size() == new_elements->size())
        for (size_t i = 0; i < old_elements->size(); i++)
            add_changes(changes, fmt::format("{}[{}]", path, i), (*old_elements)[i],
                        (*new_elements)[i]);
    else if (!is_same)
        changes.push_back({path, change_value(&old_self, new_self)});
}

} // namespace probec
