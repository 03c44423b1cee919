// What is done with a hit besides calling a handler and recording it.
#pragma once

#include "base/error.h"

#include <optional>

namespace probec {

// A C expression over a probe's arguments.
struct Condition {
    enum class Kind : u8 { Number, String, Constant, Argument, Operator };
    Kind kind = Kind::Number;
    std::string text; // a string's bytes, a constant's or an argument's name, or "&&"
    u64 number = 0;
    std::vector<Condition> operands;
    Span span;
};

struct Tally {
    enum class Kind : u8 { Count, Histogram };
    Kind kind = Kind::Count;
    std::string argument;
    std::string label; // as the user wrote it
    Span span;
};

// The kernel keeps a count for each value of an argument, such as a task's address.
struct Mark {
    enum class Action : u8 {
        Nest,     // one more for as long as the call lasts
        Require,  // pass over a hit, or a call, whose value has none
        Remember, // one more
        Forget,   // pass over a hit whose value has none, and else remove it
    };
    Action action = Action::Nest;
    std::string argument;
};

struct Treatment {
    std::optional<Condition> condition;
    std::vector<Tally> tallies; // with any, hits are counted and not recorded
    bool to_ftrace = false;
    bool for_all_tasks = false; // so the filter turns hardly any hit away
    std::vector<Mark> marks;
    // These three are for a return.
    bool announces = false; // the entry is recorded too
    bool tests_on_entry = false;
    std::string verdict; // this argument gets the condition's result, and every call is recorded
};

} // namespace probec
