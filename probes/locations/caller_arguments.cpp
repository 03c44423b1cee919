// Recovers a parameter of an inlined call from the argument in the caller's source.
#include "probes/locations/recovery.h"

#include "common/base/text.h"
#include "probes/code/store_order.h"
#include "probes/code/symbolic.h"
#include "probes/locations/c_expression.h"
#include "probes/locations/parameters.h"
#include "probes/names/expanded_source.h"
#include "probes/names/kernel_names.h"

#include <algorithm>

namespace probec {
namespace {

bool has_any_value(const Storage& storage) {
    return std::ranges::any_of(
        storage, [](const Piece& piece) { return piece.kind != Piece::Kind::Missing; });
}

class CallerArgument {
public:
    CallerArgument(const Candidate& candidate, const FunctionSource& caller, const Token& start,
                   size_t index, Die parameter, const Recovery& recovery)
        : candidate_(candidate), function_(*candidate.function),
          call_(function_.instances[candidate.instance]), callee_(name_of(call_.die)),
          caller_(caller), expanded_(function_, call_.parent, recovery.names.macros()),
          use_(use_at(start, caller.body())), index_(index), parameter_(parameter),
          recovery_(recovery) {}

    [[nodiscard]] std::optional<Storage> value() const {
        if (!is_at_entry() && may_change_parameter())
            return std::nullopt;
        // The headers are read only if the call is not understood without them.
        auto found = is_written_out() ? value_in_call(use_, use_) : std::nullopt;
        if (!found)
            found = value_in_expansions();
        return found && has_any_value(*found) ? found : std::nullopt;
    }

private:
    [[nodiscard]] bool is_at_entry() const {
        return candidate_.kind == Candidate::Kind::InlinedEntry;
    }

    // GCC gives a call that is the argument of another the place of that one.
    [[nodiscard]] bool is_written_out() const {
        return use_[0] == callee_ && std::ranges::count(use_, use_[0]) == 1 &&
               std::ranges::none_of(use_, [&](const Token& token) {
                   return caller_.file().macros().contains(token.text);
               });
    }

    // All the calls in a macro have its place, so they must agree, by each of its definitions.
    [[nodiscard]] std::optional<Storage> value_in_expansions() const {
        std::optional<Storage> agreed;
        for (const Expansion& text : expanded_.expansions_of(use_)) {
            const bool may_be_unseen_macro =
                use_[0] != callee_ && !text.empty() && text[0] == use_[0];
            if (may_be_unseen_macro && !expanded_.sees_all_macros(use_[0].line))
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
        if (!arguments || arguments->size() != parameters_of(call_.die).size())
            return std::nullopt;
        Candidate statement = candidate_;
        statement.kind = Candidate::Kind::Statement;
        statement.instance = call_.parent;
        statement.line = use_[0].line;
        const auto evaluate = use.data() == use_.data() ? value_of_plain : value_of_expanded;
        auto value = evaluate((*arguments)[index_], *function_.image.types().type_of(parameter_),
                              statement, recovery_, {});
        if (!value)
            return std::nullopt;
        // A macro's statements all have one line, so the checks of a variable cannot tell their
        // order.
        const auto may_differ = [&](std::string_view name) {
            return assigns(use, name) || (!is_at_entry() && may_have_changed(name));
        };
        return !has_any_value(value->storage) || may_be_other_memory(*value, *arguments) ||
                       std::ranges::any_of(value->locals, may_differ)
                   ? missing(Reason::OptimisedOut)
                   : std::move(value->storage);
    }

    [[nodiscard]] bool may_change_parameter() const {
        const auto own = FunctionSource::of(function_, candidate_.instance);
        return !own || ExpandedSource(function_, candidate_.instance, recovery_.names.macros())
                           .may_assign(name_of(parameter_), own->body());
    }

    // Later in the call, the caller's statement may seem to have assigned its result already.
    [[nodiscard]] bool may_have_changed(std::string_view name) const {
        const Tokens statement = caller_.region_of(use_[0]).statement;
        return statement.empty() ? caller_.may_assign(name, use_[0].line, use_[0].line)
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
        if (!is_at_entry())
            return any_piece([](const Expr& tree) { return uses(tree, Op::Load); });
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
    const FunctionSource& caller_;
    ExpandedSource expanded_;
    Tokens use_;
    size_t index_;
    Die parameter_;
    const Recovery& recovery_;
};

} // namespace

std::optional<Storage> value_from_caller(const Candidate& candidate, size_t index, Die parameter,
                                         const Recovery& recovery) {
    const Function& function = *candidate.function;
    const Instance& call = function.instances[candidate.instance];
    const auto caller = function.unit.has_markers && candidate.instance != 0 &&
                                function.image.types().type_of(parameter)->size != 0
                            ? FunctionSource::of(function, call.parent)
                            : std::nullopt;
    const Token* start = caller ? caller->token_at(function.unit.call_of(call.die)) : nullptr;
    if (!caller || start == nullptr || !is_identifier(start->text))
        return std::nullopt;
    return CallerArgument(candidate, *caller, *start, index, parameter, recovery).value();
}

} // namespace probec
