// Filter says which hits are kept, and Sink where they go.
#pragma once

#include "common/base/error.h"

#include "common/model/arithmetic.h"
#include "common/model/tally.h"
#include <optional>
#include <span>
#include <variant>

namespace probec {

// A C expression over a probe's arguments.
struct Condition {
    enum class Kind : u8 { Number, String, Constant, Argument, Operator };
    Kind kind = Kind::Number;
    std::string text; // a string's bytes, a constant's or an argument's name, or "&&"
    u64 number = 0;
    std::vector<Condition> operands;
    Span span;
    IntegerType literal; // of a number
};

// An expression of an option, which is fetched as one of the probe's arguments.
struct Term {
    std::string argument;
    std::string label; // as the user wrote it
    Span span;
};

struct Tally {
    probec_tally_kind kind = PROBEC_TALLY_COUNT;
    std::optional<Term> value; // none to count the hits alone
    std::vector<Term> groups;
};

// As in "--count".
inline const char* option_of(probec_tally_kind kind) {
    constexpr const char* options[] = {"--count", "--hist", "--sum", "--avg", "--min", "--max"};
    return options[kind];
}

// An operation on a BPF map of counts, keyed by an argument's value, such as a task's address.
struct Mark {
    enum class Action : u8 {
        Nest,     // increment on entry, decrement on return
        Require,  // drop the hit, or the call, unless the value has a count
        Remember, // increment on entry
        Forget,   // as Require, and also delete the count
    };
    Action action = Action::Nest;
    std::string argument;
};

// Each CPU keeps its first hit and then one in `period`. A return site samples its calls on entry.
struct Sampling {
    u32 period = 1;
    u32 counter = 0; // each probe has its own
};

// What a hit must pass before its handler is called.
struct Filter {
    std::optional<Condition> condition;
    std::vector<Mark> marks;
    bool admits_most_tasks = false; // so the task filter should run after a cheap handler
    // For return sites only. `tests_on_entry` evaluates the condition at function entry.
    bool tests_on_entry = false;
    std::string verdict; // if set, this argument gets the condition's result; no call is dropped
    // With a verdict: the task's records wait in the kernel during the call, and most are dropped
    // there if it is false.
    bool holds_records = false;
    std::optional<Sampling> sampling; // comes before the condition
};

struct ToRingBuffer {
    bool with_entry = false; // at a return: the call's entry is recorded too
    // If set, a hit is recorded only if this argument's value has no mark. The task then waits
    // briefly for the reader to give it one.
    std::string awaited;
    bool is_trigger = false; // its events have those printed that --last has kept
};
struct ToTallies {
    std::vector<Tally> tallies;
};
struct ToFtrace {};

// Where a hit goes once it has passed the filter and the handler.
using Sink = std::variant<ToRingBuffer, ToTallies, ToFtrace>;

inline std::span<const Tally> tallies_of(const Sink& sink) {
    const auto* counted = std::get_if<ToTallies>(&sink);
    return counted != nullptr ? counted->tallies : std::span<const Tally>();
}

inline bool records_entry(const Sink& sink) {
    const auto* ring = std::get_if<ToRingBuffer>(&sink);
    return ring != nullptr && ring->with_entry;
}

} // namespace probec
