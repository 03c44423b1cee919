// Decodes a record of snoop or watch, and joins each pointer to its target. See
// commands/inspect/follow.h for the arguments' names.
#pragma once

#include "commands/tracing/event_maker.h"
#include "prologue/plan.h"

namespace probec {

// Names of hidden arguments: the task_struct's address, and the time of the call's entry.
constexpr const char* task_argument = "(task)";
constexpr const char* began_argument = "(began)";

void add_hidden(Spec& spec, const char* name, ArgumentSpec::Root root);

class Readings {
public:
    // For a PROBEC_RECORD_ENTRY, only the arguments that are read on entry are decoded.
    Readings(const probec_record& header, Bytes payload, const PlannedSite& planned,
             EventMaker& maker);

    // Null if there is no such argument.
    [[nodiscard]] const Value* find(std::string_view name) const;
    // The argument's value, or 0 if it is unavailable.
    [[nodiscard]] u64 number(std::string_view name) const;
    // An argument with everything that it points at, on entry or `at_return`. A followed pointer
    // has its address as the member "&", then its struct's members, or its scalar target as "*".
    [[nodiscard]] Value tree(const std::string& name, bool at_return) const;

private:
    [[nodiscard]] const Value* reading(const std::string& name, bool at_return) const;
    [[nodiscard]] Value grow(Value value, const std::string& path, bool at_return) const;

    std::map<std::string, Value, std::less<>> values_;
};

// Adds an {old, new} member to `changes` for each leaf that differs, named by its C path.
void add_changes(Value::Members& changes, const std::string& path, const Value& old,
                 const Value& now);
Value change_value(const Value* old, Value now);

} // namespace probec
