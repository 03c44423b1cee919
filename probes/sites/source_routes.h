// What a C function does between the start of one statement and a later place, by its syntax alone.
#pragma once

#include "compiler/patch/syntax.h"

#include <functional>
#include <memory>
#include <optional>

namespace probec {

struct RouteStep {
    enum class Kind : u8 {
        True,      // a condition that must hold
        False,     // one that must not
        Statement, // a whole one that runs on the way
        Operand,   // a piece of an expression that may be evaluated on the way
    };
    Kind kind = Kind::True;
    Tokens text;
};

struct Route {
    std::vector<RouteStep> steps;
    // The place itself, or the macro that has it in an argument. Null if it is never evaluated.
    const Token* end = nullptr;
    std::vector<std::shared_ptr<std::vector<Token>>> conditions; // that stand for case labels
};

// These give nothing unless the place is reached at most once, and only by way of `start`. That is
// the first token of a statement in `whole`, or of `whole` itself.

std::optional<Route> route_to_statement(const Statement& whole, const Token& start,
                                        const Token& first);

// `is_opaque` says whether a name before brackets may be a macro that has conditions of its own.
std::optional<Route> route_to_call(const Statement& whole, const Token& start, const Token& name,
                                   const std::function<bool(const Token&)>& is_opaque);

// The parts of `text` between each `sign` that is in no brackets.
std::vector<Tokens> operands_of(Tokens text, std::string_view sign);

} // namespace probec
