#include "probes/sites/unmarked_values.h"

#include "probes/sites/unmarked_code.h"

#include <algorithm>

namespace probec {
namespace {

// Null unless the instruction is part of the instance, whose source is `source`.
const Token* token_of(const Function& function, Flow::Index at, size_t instance,
                      const FunctionSource& source) {
    const InstancePlace* place = function.place_in(instance, at);
    return place != nullptr ? source.token_at(place->source) : nullptr;
}

// The last line whose assignments may be described at a call's entry. Those after the first block's
// branch are described in later blocks.
u64 last_line_seen(const Candidate& entry, Flow::Index at, const FunctionSource& source) {
    const Flow& flow = entry.function->flow();
    const Flow::Index last = flow.rest_of_block(at).back();
    const Token* token = flow.instructions()[last].kind == Instruction::Kind::Branch
                             ? token_of(*entry.function, last, entry.instance, source)
                             : nullptr;
    const Tokens statement = token != nullptr ? source.region_of(*token).statement : Tokens{};
    // The head of a loop may be tested after the body.
    return statement.empty() || source.region_of(*token).loops != 0 ? source.last_line()
                                                                    : statement.back().line;
}

// Whether the instructions on the way to `at` are all of earlier statements, and those in the rest
// of its block are not.
bool is_in_source_order(const Candidate& candidate, Flow::Index at, const FunctionSource& source,
                        u32 order) {
    const Function& function = *candidate.function;
    const Flow& flow = function.flow();
    const auto order_of = [&](Flow::Index other) {
        const Token* token = token_of(function, other, candidate.instance, source);
        return token != nullptr ? source.region_of(*token).order : 0;
    };
    for (Flow::Index before = at; flow.dominator_of(before) != before;)
        if (before = flow.dominator_of(before); order_of(before) >= order)
            return false;
    return std::ranges::none_of(flow.rest_of_block(at), [&](Flow::Index after) {
        const u32 own = order_of(after);
        return own != 0 && own < order;
    });
}

// The line after a local's declaration, if that has a line to itself, and otherwise 0. A variable
// that no line from there on assigns has only one value.
u64 first_line_of_changes(const Candidate& candidate, const FunctionSource& source,
                          std::string_view variable) {
    const Function& function = *candidate.function;
    u64 declared = source.last_line();
    for (const Die one : function.variables_of(candidate.instance))
        if (variable == name_of(one))
            declared = std::min(declared, function.unit.declaration_of(one).line);
    const Tokens declaration = source.statement_at(declared);
    return !declaration.empty() && &declaration.back() != &source.body().back() &&
                   (&declaration.back())[1].line != declared
               ? declared + 1
               : 0;
}

// Clang's loop optimisations can leave such a variable described as it is a turn earlier or later.
bool may_change_in_a_loop(const FunctionSource& source, std::string_view variable) {
    std::set<u64> lines;
    for (const Token& token : source.body())
        if (source.region_of(token).loops != 0)
            lines.insert(token.line);
    return std::ranges::any_of(lines,
                               [&](u64 line) { return source.may_assign(variable, line, line); });
}

} // namespace

bool may_be_out_of_step(const Candidate& candidate, std::string_view variable) {
    if (!candidate.is_marker() || !candidate.has_instance() || candidate.function->unit.by_gcc ||
        !candidate.function->is_optimised() ||
        is_tracepoint_call(*candidate.function, candidate.instance))
        return false;
    const Function& function = *candidate.function;
    const auto source = FunctionSource::of(function, candidate.instance);
    const auto at = function.flow().index_of(candidate.position.address);
    if (!source || !at)
        return true;
    if (candidate.kind == Candidate::Kind::InlinedEntry)
        return source->may_assign(variable, 0, last_line_seen(candidate, *at, *source));
    const Tokens statement = source->statement_at(candidate.line);
    if (statement.empty())
        return true;
    const u64 first = first_line_of_changes(candidate, *source, variable);
    return source->may_assign(variable, candidate.line, statement.back().line) ||
           (source->may_assign(variable, first) &&
            (may_change_in_a_loop(*source, variable) ||
             !is_in_source_order(candidate, *at, *source, source->region_of(statement[0]).order)));
}

} // namespace probec
