#include "prologue/condition.h"

#include "common/base/text.h"
#include "common/model/errno_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>

namespace probec {
namespace {

using expr::binary;

std::optional<u64> enumerator_in(const ValueType& type, const std::string& name) {
    const auto found = std::ranges::find(type.enumerators, name, &Enumerator::name);
    return found != type.enumerators.end() ? std::optional(found->value) : std::nullopt;
}

class Compiler {
public:
    Compiler(const Site& site, const PayloadLayout& layout, std::vector<Diagnostic>& warnings)
        : site_(site), layout_(layout), warnings_(warnings) {}

    [[nodiscard]] Number compile(const Condition& node) const {
        switch (node.kind) {
        case Condition::Kind::Number: return literal_number(node.number, node.literal);
        case Condition::Kind::Constant: return constant(node);
        case Condition::Kind::Argument: return argument(node);
        case Condition::Kind::String:
            fail_at(node.span, "a string can only be compared with a variable",
                    "write NAME == \"text\" or NAME != \"text\"");
        case Condition::Kind::Operator: break;
        }

        if (node.text == "==" || node.text == "!=")
            for (const size_t side : {0U, 1U})
                if (node.operands[side].kind == Condition::Kind::String &&
                    node.operands[1 - side].kind == Condition::Kind::Argument)
                    return {binary(node.text == "==" ? Op::Equal : Op::NotEqual,
                                   difference(node.operands[1 - side], node.operands[side]), 0)};
        std::vector<Number> operands;
        operands.reserve(node.operands.size());
        for (const Condition& operand : node.operands)
            operands.push_back(compile(operand));
        if (node.operands.size() == 2 && (node.text == "+" || node.text == "-") &&
            std::ranges::any_of(node.operands, std::bind_front(&Compiler::is_scaled_in_c, this)))
            warnings_.push_back(diagnose_at(
                node.span,
                "C would count in what the pointer points at, but a condition counts in bytes",
                "cast the pointer to (char *), or write &p[n]"));
        return apply_operator(node.text, node.span, operands, warnings_);
    }

private:
    [[nodiscard]] bool is_scaled_in_c(const Condition& node) const {
        if (node.kind != Condition::Kind::Argument)
            return false;
        const ValueType& type = *site_.arguments[argument_index(site_, node.text)].type;
        return type.kind == ValueType::Kind::Pointer && !type.name.ends_with("char *") &&
               !type.name.ends_with("void *") && !type.name.ends_with("u8 *");
    }

    [[nodiscard]] Number constant(const Condition& node) const {
        for (const Argument& one : site_.arguments)
            if (const auto value = enumerator_in(*one.type, node.text))
                return literal_number(*value, {.is_long = extend_bits(*value, 32, true) != *value});
        if (const auto number = node.text == "NULL" ? 0 : errno_number(node.text))
            return literal_number(*number, {});
        const auto fetched =
            std::ranges::find(site_.arguments, '(' + node.text + ')', &Argument::name);
        if (fetched == site_.arguments.end() || fetched->reason == Reason::NotAVariable)
            fail_at(node.span, fmt::format("unknown constant '{}'", node.text),
                    "check its spelling; a macro needs the kernel's headers, and the debug info");
        return argument({Condition::Kind::Argument, fetched->name, 0, {}, node.span});
    }

    [[nodiscard]] static Expr if_available(size_t index, Expr value) {
        return expr::select(binary(Op::And, expr::payload(index / 64 * 8), u64{1} << index % 64),
                            expr::failure(), std::move(value));
    }

    [[nodiscard]] Number argument(const Condition& node) const {
        const size_t index = argument_index(site_, node.text);
        const ValueType& type = *site_.arguments[index].type;
        if (type.is_copied() || type.kind == ValueType::Kind::Float)
            fail_at(node.span, fmt::format("'{}' is neither an integer nor a pointer", type.name),
                    "name one of its members, or compare it with a string");
        const auto& location = site_.arguments[index].location;
        const bool is_known = location && constant_of(std::get<Expr>(*location));
        return promoted(is_known ? std::get<Expr>(*location)
                                 : if_available(index, expr::payload(layout_.word_at(index))),
                        type.bits, type.is_signed);
    }

    // An expression that is zero if the two strings are equal.
    [[nodiscard]] Expr difference(const Condition& variable, const Condition& literal) const {
        const size_t index = argument_index(site_, variable.text);
        const ValueType& type = *site_.arguments[index].type;
        if (!site_.arguments[index].location)
            return expr::failure();
        const bool is_string = type.kind == ValueType::Kind::String;
        if (!is_string && type.kind != ValueType::Kind::Characters)
            fail_at(variable.span, fmt::format("'{}' is not a string", type.name),
                    "remove its type, or compare it with a number");
        const u64 longest = is_string ? type.size - 2 : type.size;
        if (literal.text.size() > longest)
            fail_at(literal.span,
                    fmt::format("this can never match: the variable has at most {}",
                                counted(longest, "character")),
                    "shorten it; --string-size sets how much of a string is copied");
        const u64 compared = std::min<u64>(literal.text.size() + 1, type.size);
        Expr differing = expr::constant(0);
        for (u64 at = 0; at < compared; at += 8) {
            const u64 size = std::min<u64>(compared - at, 8);
            u64 expected = 0;
            std::memcpy(&expected, literal.text.c_str() + at, size);
            const Expr word =
                expr::extend(expr::payload(layout_.copy_at[index] + at), size * 8, false);
            differing = binary(Op::Or, differing, binary(Op::Xor, word, expected));
        }
        return if_available(index, differing);
    }

    const Site& site_;
    const PayloadLayout& layout_;
    std::vector<Diagnostic>& warnings_;
};

} // namespace

size_t argument_index(const Site& site, const std::string& name) {
    const auto found = std::ranges::find(site.arguments, name, &Argument::name);
    if (found == site.arguments.end())
        throw std::logic_error("a site lacks the argument " + name);
    return static_cast<size_t>(found - site.arguments.begin());
}

Expr compile_condition(const Condition& condition, const Site& site, const PayloadLayout& layout,
                       std::vector<Diagnostic>& warnings) {
    constexpr u64 heaviest = 5000;
    Expr value = whole_value(Compiler(site, layout, warnings).compile(condition), warnings);
    if (value->weight > heaviest)
        fail_at(condition.span, "this condition is too long for a prologue",
                "move the logic into a script");
    return value;
}

} // namespace probec
