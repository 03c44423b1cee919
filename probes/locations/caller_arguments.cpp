// Recovers a parameter of an inlined call from the argument in the caller's source.
#include "probes/locations/recovery.h"

#include "common/base/text.h"
#include "probes/code/store_order.h"
#include "probes/code/symbolic.h"
#include "probes/locations/c_expression.h"
#include "probes/locations/described.h"
#include "probes/locations/parameters.h"
#include "probes/names/kernel_names.h"
#include "probes/sites/function_source.h"

#include <algorithm>

namespace probec {
namespace {

bool is_assignment(const Token& token) {
    return token == "++" || token == "--" ||
           (token.text.ends_with('=') && precedence_of(token.text) == 0);
}

bool is_conditional_directive(const Token& token) {
    const std::string_view name = token.is_directive() ? directive_parts(token).first : "";
    return name.starts_with("if") || name.starts_with("el") || name == "endif";
}

// Brackets after brackets are a call through a pointer, unless the first hold a type.
bool has_side_effects(Tokens text) {
    const auto is_called = [&](size_t at) {
        return text[at] == ")"
                   ? at != 0 && text[at - 1] != "*" && text[at - 1] != "long" &&
                         text[at - 1] != "int"
                   : text[at] == "]" || (is_identifier(text[at].text) && text[at] != "sizeof");
    };
    for (size_t at = 0; at < text.size(); at++)
        if (is_assignment(text[at]) || text[at] == "{" ||
            (at != 0 && text[at] == "(" && is_called(at - 1)))
            return true;
    return false;
}

// Whether text without macros declares, assigns or takes the address of the variable.
bool changes(Tokens text, std::string_view name) {
    const auto word_at = [&](size_t at) { return at < text.size() ? text[at] : Token{";"}; };
    for (size_t at = 0; at < text.size(); at++) {
        if (text[at] != name || word_at(at - 1) == "->" || word_at(at - 1) == ".")
            continue;
        size_t before = at - 1;
        size_t after = at + 1;
        for (; word_at(before) == "(" && word_at(after) == ")"; before--)
            after++;
        if (word_at(after) == "->" || word_at(after) == "[")
            continue;
        bool is_output = false; // of an asm statement
        for (size_t i = before; word_at(i).text[0] == '"'; i--)
            is_output |= word_at(i).text.find_first_of("=+") != npos;
        if (is_output || is_assignment(word_at(after)) || word_at(after) == "." ||
            word_at(before) == "++" || word_at(before) == "--" ||
            (word_at(before) == "&" &&
             (!is_word(word_at(before - 1).text[0]) || word_at(before - 1) == "return")))
            return true;
    }
    return false;
}

// Leaving out what its loads read.
bool is_from_register(const Expr& tree, u32 number) {
    return tree->op == Op::Register
               ? tree->value == number
               : tree->op != Op::Load && std::ranges::any_of(tree->operands, [&](const Expr& part) {
                     return is_from_register(part, number);
                 });
}

// The code may have an argument in a register, and never store it to the member that the source
// reads it from: if that is of a local, or if another store follows before any call.
bool may_read_dropped_store(const Candidate& candidate, const Expr& load) {
    if (load->op != Op::Load)
        return std::ranges::any_of(load->operands, [&](const Expr& part) {
            return may_read_dropped_store(candidate, part);
        });
    const Function& function = *candidate.function;
    const Expr& address = load->operands[0];
    if (is_from_register(address, function.image.arch().stack_pointer))
        return true;
    const Flow& flow = function.flow();
    const u64 offset = address->op == Op::Add ? constant_of(address->operands[1]).value_or(0) : 0;
    const auto stores_member = [&](Flow::Index at) {
        const Effects effects = flow.effects(at);
        return effects.stores && !effects.uses_stack && effects.store_base &&
               offset - effects.refers_to < effects.store_size &&
               is_from_register(address, *effects.store_base);
    };
    const auto is_call = [&](Flow::Index at) {
        return flow.instructions()[at].kind == Instruction::Kind::Call;
    };
    const auto site = flow.index_of(candidate.position.address);
    bool is_stored = !site || stores_member(*site);
    if (!is_stored && !is_call(*site))
        flow.walk_on(*site, [&](Flow::Index at) {
            is_stored |= stores_member(at);
            return !is_stored && !is_call(at);
        });
    return is_stored;
}

class CallerArgument {
public:
    CallerArgument(const Candidate& candidate, const FunctionSource& caller, const Token& start,
                   size_t index, Die parameter, const Recovery& recovery)
        : candidate_(candidate), function_(*candidate.function),
          call_(function_.instances[candidate.instance]), caller_(caller), start_(start),
          index_(index), parameter_(parameter), recovery_(recovery) {}

    // The macros are looked up only if the call is not understood without them.
    [[nodiscard]] std::optional<Storage> value() const {
        if (!is_at_entry() && may_change_parameter())
            return std::nullopt;
        const Tokens use = written();
        const bool has_own_macro = std::ranges::any_of(
            use, [&](const Token& token) { return caller_.file().macros().contains(token.text); });
        // GCC gives a call among the arguments of another the place of that one.
        const bool is_written_out =
            use[0] == name_of(call_.die) && std::ranges::count(use, use[0]) == 1;
        const auto plain =
            is_written_out && !has_own_macro ? value_in_call(use, use) : std::nullopt;
        if (plain)
            return is_whole(*plain) ? plain : std::nullopt;
        std::optional<Storage> agreed;
        const std::vector<Expansion> texts = expanded(use, call_.parent);
        const auto is_unexpanded = [&](const Expansion& text) {
            return !text.empty() && text[0] == use[0];
        };
        // It may be a macro that was not seen, and that makes the call itself.
        if (use[0] != name_of(call_.die) && std::ranges::any_of(texts, is_unexpanded) &&
            !sees_all_macros(call_.parent, start_.line))
            return std::nullopt;
        for (const Expansion& text : texts)
            for (size_t at = 0; at < text.size(); at++) {
                if (text[at] != name_of(call_.die))
                    continue;
                const auto own = value_in_call(Tokens(text).subspan(at), text);
                if (!own || !is_whole(*own) || (agreed && !are_same(*agreed, *own)))
                    return std::nullopt;
                agreed = own;
            }
        return agreed;
    }

private:
    [[nodiscard]] bool is_at_entry() const {
        return candidate_.kind == Candidate::Kind::InlinedEntry;
    }

    static bool is_whole(const Storage& storage) {
        return std::ranges::any_of(
            storage, [](const Piece& piece) { return piece.kind != Piece::Kind::Missing; });
    }
    static bool are_same(const Storage& one, const Storage& other) {
        return one.size() == 1 && other.size() == 1 && one[0].kind == Piece::Kind::Value &&
               other[0].kind == Piece::Kind::Value && equal(one[0].expression, other[0].expression);
    }

    // The call, or the use of a macro that makes it.
    [[nodiscard]] Tokens written() const {
        const Tokens rest(&start_, &caller_.body().back());
        size_t end = 1;
        while (end < rest.size() && rest[end] == "(" && past_brackets(rest, end) != 0)
            end = past_brackets(rest, end);
        return rest.first(end);
    }

    [[nodiscard]] bool sees_all_macros(size_t instance, u64 line) const {
        const auto macros = recovery_.names.macros().at(function_, instance, line);
        return macros && macros->is_complete;
    }

    // `text` is part of the source of `instance`.
    [[nodiscard]] std::vector<Expansion> expanded(Tokens text, size_t instance) const {
        auto macros = recovery_.names.macros().at(function_, instance, text[0].line);
        if (!macros)
            return {};
        // Its definition has statements, and value_of() knows what it does.
        const MacroScope scope{[&](std::string_view name) {
                                   return name == "container_of" && !function_.image.is_program()
                                              ? Meanings{nullptr}
                                              : macros->scope.meanings_of(name);
                               },
                               macros->scope.pasted};
        return expansions_of(text, scope);
    }

    // `text` has the lines of the function's source that may_assign() would look at.
    [[nodiscard]] bool may_change(std::string_view name, const FunctionSource& source,
                                  size_t instance, Tokens text) const {
        if (!source.may_assign(name, text.front().line, text.back().line))
            return false;
        if (source.may_assign(name, 1, 0) || changes(text, name) ||
            !sees_all_macros(instance, text[0].line))
            return true;
        std::vector<Token> all_branches;
        std::ranges::remove_copy_if(text, std::back_inserter(all_branches),
                                    is_conditional_directive);
        const std::vector<Expansion> all = expanded(all_branches, instance);
        return all.empty() ||
               std::ranges::any_of(all, [&](const Expansion& one) { return changes(one, name); });
    }

    [[nodiscard]] bool may_change_parameter() const {
        const auto own = FunctionSource::of(function_, candidate_.instance);
        return !own || may_change(name_of(parameter_), *own, candidate_.instance, own->body());
    }

    // Later in the call, the caller's statement may seem to have assigned its result already.
    [[nodiscard]] bool may_have_changed(std::string_view name) const {
        const Tokens statement = caller_.region_of(start_).statement;
        return statement.empty() ? caller_.may_assign(name, start_.line, start_.line)
                                 : may_change(name, caller_, call_.parent, statement);
    }

    [[nodiscard]] bool may_be_other_memory(const SourceValue& value,
                                           const std::vector<Tokens>& arguments) const {
        const auto any_piece = [&](const auto& holds) {
            return std::ranges::any_of(value.storage, [&](const Piece& piece) {
                return piece.expression && holds(piece.expression);
            });
        };
        if (!is_at_entry())
            return any_piece([](const Expr& tree) { return uses(tree, Op::Load); });
        return (any_piece([&](const Expr& tree) {
                    return loads_beyond_the_stack(tree, function_.image.arch());
                }) &&
                (std::ranges::any_of(arguments, has_side_effects) ||
                 moved_stores(candidate_).elsewhere)) ||
               std::ranges::any_of(value.loads, [&](const Expr& load) {
                   return may_read_dropped_store(candidate_, load);
               });
    }

    // `call` begins with the callee's name, and is part of `use`. Nothing if it is not understood.
    [[nodiscard]] std::optional<Storage> value_in_call(Tokens call, Tokens use) const {
        const auto arguments = arguments_at(call, 1);
        if (!arguments || arguments->size() != parameters_of(call_.die).size())
            return std::nullopt;
        const Tokens text = (*arguments)[index_];
        Candidate statement = candidate_;
        statement.kind = Candidate::Kind::Statement;
        statement.instance = call_.parent;
        statement.line = start_.line;
        auto value =
            value_of(text, *function_.image.types().type_of(parameter_), statement, recovery_);
        if (!value)
            return std::nullopt;
        const auto may_differ = [&](std::string_view name) {
            return is_set_by_macro(name, use) || (!is_at_entry() && may_have_changed(name));
        };
        return !is_whole(value->storage) || may_be_other_memory(*value, *arguments) ||
                       std::ranges::any_of(value->locals, may_differ)
                   ? missing(Reason::OptimisedOut)
                   : std::move(value->storage);
    }

    // A macro's statements all have one line, so the checks of a variable cannot tell their order.
    static bool is_set_by_macro(std::string_view name, Tokens use) {
        for (size_t at = 0; at < use.size(); at++) {
            size_t after = at + 1;
            while (use[at] == name && after < use.size() && use[after] == ")")
                after++;
            if (use[at] == name && after < use.size() &&
                (is_assignment(use[after]) ||
                 (at != 0 && (use[at - 1] == "++" || use[at - 1] == "--"))))
                return true;
        }
        return false;
    }

    const Candidate& candidate_;
    const Function& function_;
    const Instance& call_;
    const FunctionSource& caller_;
    const Token& start_;
    size_t index_;
    Die parameter_;
    const Recovery& recovery_;
};

} // namespace

std::optional<Storage> value_from_caller(const Candidate& candidate, size_t index, Die parameter,
                                         const Recovery& recovery) {
    const Function& function = *candidate.function;
    const Instance& call = function.instances[candidate.instance];
    const auto caller = function.unit.has_markers && candidate.instance != 0
                            ? FunctionSource::of(function, call.parent)
                            : std::nullopt;
    const Token* start = caller ? caller->token_at(function.unit.call_of(call.die)) : nullptr;
    if (!caller || start == nullptr || !is_identifier(start->text))
        return std::nullopt;
    return CallerArgument(candidate, *caller, *start, index, parameter, recovery).value();
}

} // namespace probec
