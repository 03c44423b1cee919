// The arguments of an inspected call, put together again. commands/inspect/follow.h says how they
// are named.
#pragma once

#include "commands/tracing/event_maker.h"
#include "prologue/plan.h"

namespace probec {

// Hidden arguments.
constexpr const char* task_argument = "(task)";
constexpr const char* began_argument = "(began)";

void add_hidden(Spec& spec, const char* name, ArgumentSpec::Root root);

class Readings {
public:
    // Of an entry's record, only what is read on entry is decoded.
    Readings(const probec_record& header, Bytes payload, const PlannedSite& planned,
             EventMaker& maker);

    // Null if there is no such argument.
    [[nodiscard]] const Value* find(std::string_view name) const;
    // 0 if it is unavailable.
    [[nodiscard]] u64 number(std::string_view name) const;
    // An argument with all that it points at, as it was on entry or else at the return. A pointer
    // that was followed has itself as "&", and then its struct's members or its value as "*".
    [[nodiscard]] Value tree(const std::string& name, bool at_return) const;

private:
    [[nodiscard]] const Value* reading(const std::string& name, bool at_return) const;
    [[nodiscard]] Value grow(Value value, const std::string& path, bool at_return) const;

    std::map<std::string, Value, std::less<>> values_;
};

// Adds a member with an "old" and a "new" for each leaf that differs, named as in C from `path`.
void add_changes(Value::Members& changes, const std::string& path, const Value& old,
                 const Value& now);
Value change_value(const Value* old, Value now);

} // namespace probec
