#include "probes/sites/unmarked_values.h"

#include "probes/code/symbolic.h"
#include "probes/locations/assignments.h"
#include "probes/locations/described.h"
#include "probes/locations/parameters.h"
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

// Clang computes only the bits that the code uses, and describes the whole value by them. It also
// inverts a comparison without changing the bool that is described by its result.
bool is_narrowed(const Expr& tree, const Type& type) {
    return tree->op == Op::Extend &&
           (tree->value < type.size * 8 || is_narrowed(tree->operands[0], type));
}

// When Clang rewrites a loop's counters, it may describe a value by the wrong one. So this finds
// whether the tree reads a register that a loop around the site steps.
bool reads_loop_counter(const Candidate& candidate, const Expr& tree) {
    const Flow& flow = candidate.function->flow();
    const auto site = flow.index_of(candidate.position.address);
    const u64 registers = uses(tree, Op::Load) ? 0 : registers_in(tree);
    bool is_stepped = false;
    if (site && registers != 0)
        flow.walk_back(*site, [&](Flow::Index at) {
            const Effects& effects = flow.effects(at);
            if ((effects.writes & registers) == 0)
                return !is_stepped;
            is_stepped |= (effects.writes & effects.reads & registers) != 0 &&
                          !flow.dominates(at, *site) && flow.leads_to(*site, at);
            return false;
        });
    return is_stepped;
}

// It may also describe a parameter by what the call has made of it, if that has the bits it uses.
bool is_masked_by_call(const Candidate& candidate, const Expr& tree) {
    const Function& function = *candidate.function;
    const Flow& flow = function.flow();
    const auto site = flow.index_of(candidate.position.address);
    const Expr bare = without_extension(tree);
    const auto masks = [&](Flow::Index at) {
        const Expr written = function.place_in(candidate.instance, at) != nullptr
                                 ? InstructionStep(function, at).before(bare)
                                 : nullptr;
        return written && without_extension(written)->op == Op::And;
    };
    return site && bare->op == Op::Register && candidate.instance != 0 &&
           std::ranges::any_of(flow.writers_of(static_cast<u32>(bare->value), *site), masks);
}

// Clang may go on to describe a variable by a copy of its register that was made too late.
bool is_copied_after_loss(const Candidate& candidate, std::string_view name) {
    const Function& function = *candidate.function;
    const Flow& flow = function.flow();
    const std::vector<Die> variables = function.variables_of(candidate.instance);
    const auto variable =
        std::ranges::find_if(variables, [&](Die one) { return name == name_of(one); });
    const auto ranges = variable != variables.end() ? location_ranges(function, *variable)
                                                    : std::vector<LocationRange>{};
    const LocationRange* own = range_at(ranges, candidate.position);
    const auto start =
        own != nullptr && register_of(*own) ? flow.index_of(own->begin.address) : std::nullopt;
    if (!start || flow.basic_block_start(*start) == *start ||
        range_at(ranges, {flow.instructions()[*start - 1].address}) != nullptr)
        return false;
    // The walk ends at the instruction that lost the variable, if that is in the same block.
    for (Flow::Index at = *start - 1, first = flow.basic_block_start(at); at-- > first;) {
        const LocationRange* earlier = range_at(ranges, {flow.instructions()[at].address});
        if (earlier != nullptr || at == first) {
            if (earlier == nullptr && flow.predecessors(at).size() == 1)
                earlier = range_at(ranges, {flow.instructions()[flow.predecessors(at)[0]].address});
            const u32 number = earlier != nullptr ? register_of(*earlier).value_or(64) : 64;
            return number < 64 &&
                   ((flow.effects(at).writes & flow.effects(*start - 1).reads) >> number & 1) != 0;
        }
    }
    return false;
}

std::optional<Die> parameter_named(const Function& function, size_t instance,
                                   std::string_view name) {
    for (const Die parameter : parameters_of(function.instances[instance].die))
        if (name == name_of(parameter))
            return parameter;
    return std::nullopt;
}

// Clang replaces a value with any constant that has the bits which the code uses. So a constant is
// believed only if the source gives the variable one.
bool is_constant_in_source(const Function& function, size_t instance, std::string_view name) {
    const auto parameter = parameter_named(function, instance, name);
    const size_t owner = parameter ? function.instances[instance].parent : instance;
    const auto source = FunctionSource::of(function, owner);
    if (!source)
        return true; // the site is then sure only if it is a tracepoint's call
    const std::vector<Assigning> assignments =
        parameter ? std::vector<Assigning>{} : assignments_of(*source, name);
    if (parameter ? instance == 0 : assignments.size() != 1)
        return false;
    const auto varies = [&](std::string_view word) {
        if (parameter_named(function, owner, word) || !assignments_of(*source, word).empty())
            return parameter ? !is_constant_in_source(function, owner, word) : word != name;
        return !function.image.symbols().named(word).empty();
    };
    const Tokens value =
        parameter ? argument_for(function, instance, *parameter) : assignments[0].clause;
    for (size_t at = 0; at < value.size(); at++)
        if (value[at] == "sizeof" && at + 1 < value.size())
            at = std::max(past_brackets(value, at + 1), at + 2) - 1;
        else if (is_identifier(value[at].text) && varies(value[at].text))
            return false;
    return true;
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
    if (may_be_out_of_step(candidate, name, local.is_parameter) ||
        is_copied_after_loss(candidate, name))
        return {Reason::OutOfStep, name};
    if (any_piece([&](const Piece& piece) {
            return piece.kind == Piece::Kind::Value &&
                   (is_computed(piece.expression) || is_narrowed(piece.expression, *local.type) ||
                    reads_loop_counter(candidate, piece.expression) ||
                    (local.is_parameter && is_masked_by_call(candidate, piece.expression)) ||
                    (constant_of(piece.expression) &&
                     !is_constant_in_source(*candidate.function, candidate.instance, name)));
        }))
        return {Reason::Recomputed, name};
    return {};
}

} // namespace probec
