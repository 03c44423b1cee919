#include "probes/names/conditions.h"

#include "common/base/text.h"
#include "common/model/arithmetic.h"
#include "probes/elf/source_file.h"
#include "probes/spec/literals.h"

namespace probec {
namespace {

constexpr size_t longest_condition = 2000; // in tokens, which also bounds the nesting

// A number that is not known is not a constant.
class ConditionReader {
public:
    ConditionReader(Tokens text, const std::function<Answer(std::string_view)>& is_defined)
        : text_(text), is_defined_(is_defined) {}

    Answer read() {
        const auto value =
            text_.size() <= longest_condition ? constant_of(choice().value) : std::nullopt;
        return !value || is_malformed_ || at_ != text_.size() ? Answer::Unknown
               : *value != 0                                  ? Answer::Yes
                                                              : Answer::No;
    }

private:
    [[nodiscard]] std::string_view peek() const {
        return at_ < text_.size() ? text_[at_].text : "";
    }
    std::string_view take() { return text_.size() > at_ ? text_[at_++].text : ""; }
    Number unknown() { return promoted(expr::saved(unknowns_++), 64, true); }

    static Number apply(std::string_view sign, const std::vector<Number>& operands) {
        std::vector<Diagnostic> none; // as all numbers have 64 bits
        Number result = apply_operator(sign, {}, operands, none);
        result.type.is_long = true;
        return result;
    }

    Number choice() {
        Number condition = binary(1);
        if (peek() != "?")
            return condition;
        take();
        const Number first = choice();
        is_malformed_ |= take() != ":";
        return apply("?", {condition, first, choice()});
    }

    Number binary(int lowest) {
        Number left = unary();
        while (precedence_of(peek()) >= lowest) {
            const std::string_view sign = take();
            left = apply(sign, {left, binary(precedence_of(sign) + 1)});
        }
        return left;
    }

    Number unary() {
        const std::string_view word = take();
        if (word == "!" || word == "-" || word == "~" || word == "+")
            return apply(word, {unary()});
        if (word == "(") {
            Number inner = choice();
            is_malformed_ |= take() != ")";
            return inner;
        }
        if (const auto literal = literal_of(word))
            return literal_number(literal->number, {true, literal->literal.is_unsigned});
        is_malformed_ |= !is_identifier(word);
        if (peek() != "(")
            return !is_malformed_ && is_defined_(word) == Answer::No
                       ? literal_number(0, {true, false})
                       : unknown();
        at_ = std::max(at_, past_brackets(text_, at_)); // as of __has_attribute
        return unknown();
    }

    Tokens text_;
    const std::function<Answer(std::string_view)>& is_defined_;
    size_t at_ = 0;
    u64 unknowns_ = 0;
    bool is_malformed_ = false;
};

} // namespace

Answer truth_of(Tokens condition, const MacroScope& macros,
                const std::function<Answer(std::string_view)>& is_defined) {
    std::vector<Token> text;
    for (size_t at = 0; at < condition.size(); at++) {
        const bool has_brackets = at + 1 < condition.size() && condition[at + 1] == "(";
        const size_t name = at + (has_brackets ? 2 : 1);
        if (condition[at] != "defined" || name >= condition.size()) {
            text.push_back(condition[at]);
            continue;
        }
        const Answer answer = is_defined(condition[name].text);
        text.push_back({answer == Answer::Yes ? "1" : answer == Answer::No ? "0" : "__unknown__"});
        at = name + (has_brackets ? 1 : 0);
    }
    std::optional<Answer> agreed;
    for (const Expansion& expansion : expansions_of(text, macros))
        if (const Answer own = ConditionReader(expansion, is_defined).read();
            std::exchange(agreed, own).value_or(own) != own)
            return Answer::Unknown;
    return agreed.value_or(Answer::Unknown);
}

} // namespace probec
