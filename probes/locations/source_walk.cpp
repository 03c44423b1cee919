#include "probes/locations/source_walk.h"

#include "common/model/limits.h"
#include "probes/code/store_order.h"
#include "probes/code/symbolic.h"
#include "probes/locations/parameters.h"
#include "probes/names/expanded_source.h"
#include "probes/sites/code_effects.h"

#include <algorithm>

namespace probec {
namespace {

const Type& truth_type() {
    static const Type type{.kind = Type::Kind::Bool, .name = "_Bool", .size = 1};
    return type;
}

bool is_in_brackets(Tokens text) {
    return text.size() > 2 && text[0] == "(" && text[1] != "{" &&
           past_brackets(text, 0) == text.size();
}

} // namespace

SourceWalk::SourceWalk(const Candidate& marker, KernelNames& names, SourceEffects& effects)
    : marker_(marker), function_(*marker.function), names_(names), effects_(effects) {}

Die SourceWalk::subprogram() const {
    return bindings_.callee.value_or(function_.instances[marker_.instance].die);
}

StandIn SourceWalk::stand_in() const {
    return {marker_, constant_of(guard_) ? nullptr : guard_, bindings_.callee,
            bindings_.callee ? parameters_ : bindings_.variables};
}

std::optional<SourceValue> SourceWalk::value(Tokens text, const Type& type) const {
    auto found = (is_expanded_ ? value_of_expanded : value_of)(text, type, marker_, {names_, false},
                                                               bindings_);
    if (!found || found->may_act)
        return std::nullopt;
    const bool loads = std::ranges::any_of(found->storage, [&](const Piece& piece) {
        return piece.expression && loads_beyond_the_stack(piece.expression, function_.image.arch());
    });
    if ((is_lost_ && (!found->locals.empty() || !bindings_.variables.empty())) ||
        (loads && moved_stores(marker_).elsewhere) || found->may_lack_a_store(marker_))
        found->storage = missing(Reason::OptimisedOut);
    return found;
}

// An operand that is a constant may settle it, whatever the others compute.
Expr SourceWalk::truth_of_all(const std::vector<Tokens>& operands, bool is_or) const {
    Expr settled = expr::constant(is_or);
    Expr all = expr::constant(!is_or);
    bool may_skip = true;
    for (const Tokens operand : operands) {
        const Expr own = truth(operand);
        if (own && equal(own, settled) && may_skip)
            return settled;
        may_skip = may_skip && (own || only_computes(operand));
        if (own && constant_of(own) && !equal(own, settled))
            continue;
        if (all && own)
            all = is_or ? expr::select(all, settled, own) : expr::select(all, own, settled);
        else
            all = nullptr;
    }
    return all;
}

// 0 or 1, or null if it is not known.
Expr SourceWalk::truth(Tokens condition) const {
    while (is_in_brackets(condition) ||
           (!condition.empty() && is_one_of(condition[0].text, {"likely", "unlikely"}) &&
            is_in_brackets(condition.subspan(1))))
        condition =
            condition[0] == "(" ? condition.subspan(1, condition.size() - 2) : condition.subspan(1);
    if (std::ranges::none_of(condition,
                             [](const Token& one) {
                                 return one == "?" || one.is_directive() || is_assignment(one);
                             }) &&
        operands_of(condition, ",").size() == 1)
        for (const std::string_view sign : {"||", "&&"})
            if (const auto operands = operands_of(condition, sign); operands.size() > 1)
                return truth_of_all(operands, sign == "||");
    const auto found = value(condition, truth_type());
    const Expr own = found ? read_bits(found->storage, 8).value : nullptr;
    return own && !uses(own, Op::Fail) && !uses(own, Op::Kept) ? own : nullptr;
}

bool SourceWalk::only_computes(Tokens text) const {
    using enum SourceEffects::Effect;
    if (std::ranges::any_of(text,
                            [](const Token& one) { return is_assignment(one) || one == "{"; }))
        return false;
    for (size_t at = 0; at < text.size(); at++)
        if (at + 1 < text.size() && text[at + 1] == "(" && may_be_call(text, at)) {
            const Tokens use = use_at(text[at], text);
            if (effects_.of(use) != None && !value(use, truth_type()))
                return false;
            at += use.size() - 1;
        }
    return effects_.of(text) != Acts;
}

// C leaves the order of operands open, so a call among them only has to leave memory alone.
bool SourceWalk::is_harmless_operand(Tokens text) const {
    std::vector<Token> rest;
    for (size_t at = 0; at < text.size(); at++)
        if (!may_be_call(text, at) || !inline_function(function_.unit, text[at].text) ||
            has_code_that_acts(function_, text[at].text))
            rest.push_back(text[at]);
        else
            rest.push_back({"+", text[at].line});
    return only_computes(rest);
}

// Null if several have the name.
const Type* SourceWalk::type_of_local(std::string_view name) const {
    std::vector<Die> all = variables_in(origin_of(subprogram()));
    std::erase_if(all, [&](Die one) { return name != name_of(one); });
    return all.size() == 1 ? function_.image.types().type_of(all[0]) : nullptr;
}

void SourceWalk::bind(std::string_view name, const Type& type, Tokens text) {
    const auto found = text.empty() ? std::nullopt : value(text, type);
    std::erase_if(bindings_.variables, [&](const auto& one) { return one.first == name; });
    bindings_.variables.emplace_back(
        name, Variable{&type, found ? found->storage : missing(Reason::OptimisedOut)});
}

// False unless the statement is `local = value;`, or in a callee also a declaration like that.
bool SourceWalk::assign(Tokens statement) {
    const std::vector<Tokens> sides = operands_of(statement.first(statement.size() - 1), "=");
    if (sides.size() != 2 || sides[0].empty() || statement.back() != ";" ||
        operands_of(statement, ",").size() != 1 || !only_computes(sides[1]))
        return false;
    const std::string_view name = sides[0].back().text;
    const Type* type = type_of_local(name);
    const auto source = FunctionSource::of(function_, subprogram());
    const bool declares =
        bindings_.callee && sides[0][0] != "static" &&
        declared_names({.tokens = statement, .head = statement}) == std::vector{name};
    if (type == nullptr || !type->is_scalar() || !source ||
        source->takes_address(name, source->body()) || (sides[0].size() != 1 && !declares))
        return false;
    bind(name, *type, sides[1]);
    return true;
}

void SourceWalk::pass(Tokens text, bool is_statement) {
    const auto source = FunctionSource::of(function_, subprogram());
    if (!source || std::ranges::any_of(text, [&](const Token& one) {
            return source->hides_jump(one) || one.is_directive();
        })) {
        is_lost_ = true;
    } else if (is_statement && assign(text)) {
        return;
    } else if (!bindings_.callee && !is_statement) {
        is_lost_ |= !only_computes(text) && !is_harmless_operand(text);
    } else if (!bindings_.callee) {
        // A declaration would hide another variable of its name.
        is_lost_ |= !only_computes(text) || !declared_names({.tokens = text, .head = text}).empty();
    } else {
        const SourceEffects::Effect effect = effects_.of(text);
        const bool may_act = effect == SourceEffects::Effect::Acts ||
                             (effect == SourceEffects::Effect::Unknown &&
                              has_code_that_acts(function_, name_of(subprogram())));
        is_lost_ |= may_act && !only_computes(text) && (is_statement || !is_harmless_operand(text));
        for (auto& [name, variable] : bindings_.variables)
            if (may_change(text, name) ||
                (is_statement && !is_expanded_ &&
                 source->may_assign_by_name(name, text.front().line, text.back().line)))
                variable.storage = missing(Reason::OptimisedOut);
    }
}

void SourceWalk::take(const std::vector<RouteStep>& steps, bool is_expanded) {
    using enum RouteStep::Kind;
    is_expanded_ = is_expanded;
    for (const auto& [kind, text] : steps) {
        if (never_arrives())
            return;
        if (kind == Statement || kind == Operand) {
            pass(text, kind == Statement);
        } else if (const Expr own = truth(text)) {
            if (const Expr holds = kind == True ? own : expr::binary(Op::Xor, own, 1);
                constant_of(holds) != 1)
                guard_ = expr::select(guard_, holds, expr::constant(0));
            is_lost_ |= guard_->weight > limits::expression_nodes;
        } else {
            lacks_value_ |= !is_lost_ && value(text, truth_type());
            is_lost_ = true;
        }
    }
}

void SourceWalk::call(Die callee, const std::vector<Tokens>& arguments, bool is_expanded) {
    is_expanded_ = is_expanded;
    for (const Tokens argument : arguments)
        pass(argument, false);
    const std::vector<Die> declared = parameters_of(callee);
    is_lost_ |= arguments.size() < declared.size();
    parameters_.clear();
    for (size_t i = 0; i < declared.size() && !is_lost_; i++) {
        const Type* type = function_.image.types().type_of(declared[i]);
        const auto found = value(arguments[i], *type);
        parameters_.emplace_back(
            name_of(declared[i]),
            Variable{type, found ? found->storage : missing(Reason::OptimisedOut), true});
    }
    // A local that has no value must still hide a global of its name.
    bindings_ = {callee};
    for (const Die one : variables_in(callee))
        bind(name_of(one), *function_.image.types().type_of(one), {});
    const auto source = FunctionSource::of(function_, callee);
    for (auto& [name, variable] : bindings_.variables)
        if (const auto own =
                std::ranges::find(parameters_, name, &decltype(parameters_)::value_type::first);
            own != parameters_.end() && source && type_of_local(name) != nullptr &&
            !source->takes_address(name, source->body()))
            variable = own->second;
}

} // namespace probec
