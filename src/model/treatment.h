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

struct Treatment {
    std::optional<Condition> condition;
    std::vector<Tally> tallies; // with any, hits are counted and not recorded
    bool to_ftrace = false;
};

} // namespace probec
