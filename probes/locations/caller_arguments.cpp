// Recovers a parameter of an inlined call from the argument in the caller's source.
#include "probes/locations/recovery.h"

#include "common/base/text.h"
#include "probes/code/store_order.h"
#include "probes/code/symbolic.h"
#include "probes/locations/c_expression.h"
#include "probes/locations/parameters.h"
#include "probes/names/expanded_source.h"
#include "probes/names/guards.h"
#include "probes/names/kernel_names.h"
#include "probes/sites/split_functions.h"

#include <algorithm>

namespace probec {
namespace {

class CallerArgument {
public:
    // `callee` is that of the candidate's instance, or another that its statement calls.
    CallerArgument(const Candidate& candidate, Die callee, size_t index, const Recovery& recovery)
        : candidate_(candidate), function_(*candidate.function),
          call_(function_.instances[candidate.instance]), callee_(name_of(callee)),
          parameters_(parameters_of(callee)), index_(index), recovery_(recovery),
          caller_(FunctionSource::of(function_, call_.parent)),
          expanded_(function_, call_.parent, recovery.names.macros()),
          place_(function_.unit.call_of(call_.die)) {
        if (const Token* start = caller_ ? caller_->token_at(place_) : nullptr;
            caller_ && start != nullptr && is_identifier(start->text))
            use_ = use_at(*start, caller_->body());
    }

    [[nodiscard]] std::optional<Storage> value() const {
        // The headers are read only if the call is not understood without them.
        auto found = is_written_out() ? value_in_call(use_, use_) : std::nullopt;
        if (!found)
            found = value_in_expansions();
        return found && has_any_value(*found) ? found : std::nullopt;
    }

    // Of the statement or, if a macro defines the caller, of its whole body.
    [[nodiscard]] std::vector<Expansion> expansions() const {
        if (caller_)
            return use_.empty() ? std::vector<Expansion>{} : expanded_.expansions_of(use_);
        std::vector<Expansion> bodies;
        std::ranges::transform(expanded_.bodies_from_macro(), std::back_inserter(bodies),
                               with_lock_as_parameter);
        return bodies;
    }

private:
    [[nodiscard]] bool is_own_call() const { return callee_ == name_of(call_.die); }
    [[nodiscard]] bool is_at_entry() const {
        return candidate_.kind == Candidate::Kind::InlinedEntry && is_own_call();
    }

    // GCC gives a call that is the argument of another the place of that one.
    [[nodiscard]] bool is_written_out() const {
        return caller_ && !use_.empty() &&
               ((use_[0] == callee_ && std::ranges::count(use_, use_[0]) == 1) ||
                is_only_call_through_pointer()) &&
               std::ranges::none_of(use_, [&](const Token& token) {
                   return caller_->file().macros().contains(token.text);
               });
    }

    // As in `less(node, parent)`, where each name is a variable of the caller's or a member.
    [[nodiscard]] bool is_only_call_through_pointer() const {
        const std::vector<Die> variables = function_.variables_of(call_.parent);
        const auto may_call = [&](const Token& token) {
            return is_identifier(token.text) && !is_one_of((&token)[-1].text, {"->", "."}) &&
                   std::ranges::count(variables, token.text, name_of) == 0;
        };
        return is_own_call() && use_.size() > 2 && !has_side_effects(use_.subspan(1)) &&
               std::ranges::none_of(use_, may_call);
    }

    // All the calls in a macro have its place, so they must agree, by each of its definitions.
    [[nodiscard]] std::optional<Storage> value_in_expansions() const {
        std::optional<Storage> agreed;
        for (const Expansion& text : expansions()) {
            const bool may_be_unseen_macro =
                !use_.empty() && use_[0] != callee_ && !text.empty() && text[0] == use_[0];
            if (may_be_unseen_macro && !expanded_.sees_all_macros(place_.line))
                return std::nullopt;
            for (size_t at = 0; at < text.size(); at++) {
                if (text[at] != callee_)
                    continue;
                auto own = value_in_call(Tokens(text).subspan(at), text);
                if (!own || (agreed && !are_same_value(*agreed, *own)))
                    return std::nullopt;
                agreed = std::move(own);
            }
        }
        return agreed;
    }

    // `call` begins with the callee's name, and is part of `use`. Nothing if it is not understood.
    [[nodiscard]] std::optional<Storage> value_in_call(Tokens call, Tokens use) const {
        const auto arguments = arguments_at(call, 1);
        if (!arguments || arguments->size() != parameters_.size())
            return std::nullopt;
        Candidate statement = candidate_;
        statement.kind = Candidate::Kind::Statement;
        statement.instance = call_.parent;
        statement.line = place_.line;
        const auto evaluate = use.data() == use_.data() ? value_of_plain : value_of_expanded;
        auto value =
            evaluate((*arguments)[index_], *function_.image.types().type_of(parameters_[index_]),
                     statement, recovery_, {});
        if (!value)
            return std::nullopt;
        // A macro's statements all have one line, so the checks of a variable cannot tell their
        // order.
        const auto may_differ = [&](std::string_view name) {
            return assigns(use, name) || may_have_changed(name);
        };
        return !has_any_value(value->storage) || may_be_other_memory(*value, *arguments) ||
                       std::ranges::any_of(value->locals, may_differ)
                   ? missing(Reason::OptimisedOut)
                   : std::move(value->storage);
    }

    // Later in the call, the caller's statement may seem to have assigned its result already.
    [[nodiscard]] bool may_have_changed(std::string_view name) const {
        if (!caller_)
            return expanded_.may_assign(name);
        if (is_at_entry())
            return false;
        const Tokens statement = is_own_call() ? caller_->region_of(use_[0]).statement
                                               : Tokens(use_.data(), &caller_->body().back());
        return statement.empty() ? caller_->may_assign(name, place_.line, place_.line)
                                 : expanded_.may_assign(name, statement);
    }

    [[nodiscard]] bool may_be_other_memory(const SourceValue& value,
                                           const std::vector<Tokens>& arguments) const {
        const auto any_piece = [&](const auto& holds) {
            return std::ranges::any_of(value.storage, [&](const Piece& piece) {
                return piece.expression && holds(piece.expression);
            });
        };
        const auto may_store = [&](const Tokens& other) {
            return &other != &arguments[index_] && has_side_effects(other);
        };
        // Which stores a function has dropped is known only from its statements.
        if (!is_at_entry() || !caller_)
            return !value.loads.empty() &&
                   any_piece([](const Expr& tree) { return uses(tree, Op::Load); });
        return (any_piece([&](const Expr& tree) {
                    return loads_beyond_the_stack(tree, function_.image.arch());
                }) &&
                (std::ranges::any_of(arguments, may_store) ||
                 moved_stores(candidate_).elsewhere)) ||
               value.may_lack_a_store(candidate_);
    }

    const Candidate& candidate_;
    const Function& function_;
    const Instance& call_;
    std::string_view callee_;
    std::vector<Die> parameters_;
    size_t index_;
    const Recovery& recovery_;
    std::optional<FunctionSource> caller_; // none if a macro defines it
    ExpandedSource expanded_;
    LineAndColumn place_;
    Tokens use_; // at that place in `caller_`
};

// The part of a split function has the parameters of the first half.
std::optional<Storage> value_in_first_half(Candidate site, Die parameter,
                                           const Recovery& recovery) {
    const Function& function = *site.function;
    site.kind = Candidate::Kind::Statement;
    site.instance = function.instances[site.instance].parent;
    site.line = function.declaration_of(site.instance).line;
    const std::string_view name = name_of(parameter);
    const std::vector<Die> all = parameters_of(function.instances[site.instance].die);
    const auto own = std::ranges::find(all, name, name_of);
    if (own == all.end() ||
        ExpandedSource(function, site.instance, recovery.names.macros()).may_assign(name))
        return std::nullopt;
    Storage storage = storage_at(site, *own, recovery);
    return has_any_value(storage) ? std::optional(std::move(storage)) : std::nullopt;
}

bool is_in_marked_call(const Candidate& candidate) {
    return candidate.function->unit.has_markers && candidate.instance != 0;
}

} // namespace

std::optional<Storage> value_from_caller(const Candidate& candidate, size_t index, Die parameter,
                                         const Recovery& recovery) {
    const Function& function = *candidate.function;
    if (!is_in_marked_call(candidate) || function.image.types().type_of(parameter)->size == 0 ||
        (candidate.kind != Candidate::Kind::InlinedEntry &&
         ExpandedSource(function, candidate.instance, recovery.names.macros())
             .may_assign(name_of(parameter))))
        return std::nullopt;
    if (is_inlined_part(function, candidate.instance))
        return value_in_first_half(candidate, parameter, recovery);
    return CallerArgument(candidate, function.instances[candidate.instance].die, index, recovery)
        .value();
}

std::optional<Storage> lock_of_guard(const Candidate& candidate, const Recovery& recovery) {
    const Function& function = *candidate.function;
    const Instance& call = function.instances[candidate.instance];
    const auto constructor = is_in_marked_call(candidate)
                                 ? guard_constructor(function, call.die, recovery.names.macros())
                                 : std::nullopt;
    if (!constructor)
        return std::nullopt;
    const CallerArgument argument(candidate, *constructor, 0, recovery);
    const auto caller = FunctionSource::of(function, call.parent);
    // Code that names the guard can change it.
    for (const Expansion& text : argument.expansions())
        for (const std::string_view name : guards_in(text, *constructor))
            if (caller ? std::ranges::count(caller->body(), name, &Token::text) != 0
                       : std::ranges::count(text, name, &Token::text) != 1)
                return std::nullopt;
    return argument.value();
}

} // namespace probec
