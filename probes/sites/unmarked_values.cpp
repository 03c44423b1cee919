#include "probes/sites/unmarked_values.h"

#include "probes/sites/unmarked_code.h"

#include <algorithm>

namespace probec {
namespace {

// The last line whose assignments may be described at a call's entry. Those after the first block's
// branch are described in later blocks.
u64 last_line_seen(const Candidate& entry, Flow::Index at, const FunctionSource& source) {
    const Flow& flow = entry.function->flow();
    const Flow::Index last = flow.rest_of_block(at).back();
    const InstancePlace* place = flow.instructions()[last].kind == Instruction::Kind::Branch
                                     ? entry.function->place_in(entry.instance, last)
                                     : nullptr;
    const Token* token = place != nullptr ? source.token_at(place->source) : nullptr;
    const Tokens statement = token != nullptr ? source.region_of(*token).statement : Tokens{};
    // In a loop, a later line's assignment can come before the test.
    return statement.empty() || source.region_of(*token).loops != 0 ? source.last_line()
                                                                    : statement.back().line;
}

// Whether a local gets its only value from one statement before `line`. In a loop, that must be its
// declaration, so that no value lasts from one turn to the next.
bool is_set_once_before(const FunctionSource& source, std::string_view local, u64 line) {
    const Tokens body = source.body();
    const Tokens before(body.begin(), std::ranges::lower_bound(body, line, {}, &Token::line));
    const auto set = std::ranges::adjacent_find(
        before, [&](const Token& name, const Token& next) { return name == local && next == "="; });
    if (set == before.end())
        return false;
    const SourceRegion& region = source.region_of(*set);
    const Tokens statement = region.statement;
    if (statement.empty() || &statement.back() == &body.back() ||
        source.statement_at(statement[0].line).data() != statement.data() ||
        statement.back().line >= line || (&statement.back())[1].line == statement.back().line)
        return false;
    const bool is_declaration =
        std::ranges::count(declared_names({.tokens = statement}), local) != 0;
    return (is_declaration || region.loops == 0) &&
           !source.may_assign(local, 0, statement[0].line - 1) &&
           !source.may_assign(local, statement.back().line + 1);
}

bool is_computed(const Expr& tree) {
    const bool is_offset = tree->op == Op::Add && constant_of(tree->operands[1]);
    return (tree->op >= Op::Select && !is_offset) ||
           std::ranges::any_of(tree->operands, is_computed);
}

bool may_be_out_of_step(const Candidate& candidate, std::string_view name, bool is_parameter) {
    const Function& function = *candidate.function;
    if (is_tracepoint_call(function, candidate.instance))
        return false;
    const auto source = FunctionSource::of(function, candidate.instance);
    const auto at = function.flow().index_of(candidate.position.address);
    if (!source || !at)
        return true;
    if (candidate.kind == Candidate::Kind::InlinedEntry)
        return source->may_assign(name, 0, last_line_seen(candidate, *at, *source));
    return source->may_assign(name) &&
           (is_parameter || !is_set_once_before(*source, name, candidate.line));
}

} // namespace

Reason doubt_about(const Candidate& candidate, const std::string& name, const Variable& local) {
    const auto any_piece = [&](const auto& holds) {
        return std::ranges::any_of(local.storage, holds);
    };
    if (!candidate.is_marker() || !candidate.has_instance() || candidate.function->unit.by_gcc ||
        !candidate.function->is_optimised() ||
        !any_piece([](const Piece& piece) { return piece.kind != Piece::Kind::Missing; }))
        return {};
    if (may_be_out_of_step(candidate, name, local.is_parameter))
        return {Reason::OutOfStep, name};
    if (any_piece([](const Piece& piece) {
            return piece.kind == Piece::Kind::Value && is_computed(piece.expression);
        }))
        return {Reason::Recomputed, name};
    return {};
}

} // namespace probec
