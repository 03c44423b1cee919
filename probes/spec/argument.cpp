#include "common/model/limits.h"
#include "probes/spec/cursor.h"
#include "probes/spec/spec.h"

#include "common/base/text.h"
#include <fmt/core.h>

namespace probec {
namespace {

using Root = ArgumentSpec::Root;

constexpr const char* argument_form = "an argument is [NAME=]VARIABLE, then ->MEMBER, .MEMBER or "
                                      "[INDEX], then :TYPE and @user if needed";
constexpr const char* known_formats =
    "types are u8 to u64, s8 to s64, x8 to x64, string, ustring and bWIDTH@OFFSET/SIZE";

bool is_width(u64 bits) {
    return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

class ArgumentParser {
public:
    ArgumentParser(std::string_view text, Span where) : cursor_(text, where) {
        argument_.span = where;
    }

    ArgumentSpec parse() {
        const size_t begin = cursor_.at();
        const std::string_view label = cursor_.word();
        if (is_identifier(label) && cursor_.accept("="))
            argument_.name = label;
        else
            cursor_.move_to(begin);
        parse_unary();
        parse_suffixes();
        if (argument_.is_list() && argument_.span.size != argument_.root_span.size)
            fail_at(argument_.span, "$params and $vars take no name, member or type",
                    "name the variable that needs one");
        if (argument_.name.empty())
            argument_.name = default_name();
        return std::move(argument_);
    }

private:
    [[nodiscard]] std::string default_name() const {
        for (auto step = argument_.steps.rbegin(); step != argument_.steps.rend(); ++step)
            if (!step->member.empty())
                return step->member;
        return argument_.root_name;
    }

    Step& add(Step::Kind kind, Span span) {
        if (argument_.steps.size() >= limits::argument_steps)
            too_deep();
        return argument_.steps.emplace_back(Step{kind, span});
    }

    [[noreturn]] void too_deep() const {
        cursor_.fail(fmt::format("an argument can have at most {} steps", limits::argument_steps),
                     "pass a pointer and follow the rest in the handler");
    }

    void expect(const char* token) {
        cursor_.skip_space();
        if (!cursor_.accept(token))
            cursor_.fail(fmt::format("expected '{}'", token), argument_form);
    }

    i64 signed_number(const char* what) {
        const bool negative = cursor_.accept("-");
        const u64 value = cursor_.number(what, "write a decimal or 0x constant");
        return static_cast<i64>(negative ? -value : value);
    }

    void parse_unary() {
        if (++depth_ > limits::argument_steps)
            too_deep();
        cursor_.skip_space();
        const size_t begin = cursor_.at();
        const bool star = cursor_.accept("*");
        if (star || cursor_.accept("&")) {
            parse_unary();
            add(star ? Step::Kind::Dereference : Step::Kind::AddressOf, {begin, 1});
        } else if (auto type = try_cast()) {
            const Span span = cursor_.since(begin);
            parse_unary();
            add(Step::Kind::Cast, span).type = std::move(*type);
        } else {
            parse_primary();
            while (parse_postfix()) {
            }
        }
        depth_--;
    }

    // `(a)` is a cast only if an operand follows it.
    std::optional<TypeName> try_cast() {
        const size_t begin = cursor_.at();
        TypeName type;
        std::vector<std::string> base;
        for (bool more = cursor_.accept("("); more;) {
            cursor_.skip_space();
            const std::string_view word = cursor_.word();
            if (word == "__user")
                type.user = true;
            else if (word.empty() && !base.empty() && cursor_.accept("*"))
                type.pointers++;
            else if (!word.empty() && word != "const" && word != "volatile")
                base.emplace_back(word);
            else
                more = !word.empty();
        }
        if (!base.empty() && cursor_.accept(")")) {
            cursor_.skip_space();
            const bool operand = is_word(cursor_.peek()) ||
                                 std::string_view("(*&%$+\\").find(cursor_.peek()) != npos;
            type.base = join(base, " ");
            if (operand || type.pointers != 0)
                return type;
        }
        cursor_.move_to(begin);
        return std::nullopt;
    }

    void parse_primary() {
        const size_t begin = cursor_.at();
        if (cursor_.accept("(")) {
            parse_unary();
            expect(")");
        } else if (cursor_.peek() == '+' || cursor_.peek() == '-') {
            parse_raw_load();
        } else {
            parse_root();
            argument_.root_span = cursor_.since(begin);
        }
    }

    // perf's +8(%di), or +u8(%di) for user memory.
    void parse_raw_load() {
        const size_t begin = cursor_.at();
        const bool negative = !cursor_.accept("+") && cursor_.accept("-");
        const bool user = cursor_.accept("u");
        const u64 offset = cursor_.number("an offset", "for example: +8(%di)");
        expect("(");
        parse_unary();
        expect(")");
        if (user)
            add(Step::Kind::MarkUser, cursor_.since(begin));
        add(Step::Kind::RawLoad, cursor_.since(begin)).number =
            static_cast<i64>(negative ? -offset : offset);
    }

    void parse_root() {
        const size_t begin = cursor_.at();
        if (cursor_.accept("\\") || is_digit(cursor_.peek())) {
            argument_.root = Root::Constant;
            argument_.root_name = "constant";
            argument_.number = static_cast<u64>(signed_number("a number"));
            return;
        }
        const bool special = cursor_.accept("$");
        if (!special && cursor_.accept("%"))
            argument_.root = Root::Register;
        else if (!special && cursor_.accept("@"))
            argument_.root = Root::Symbol;
        argument_.root_name = cursor_.word();
        if (argument_.root_name.empty())
            cursor_.fail("expected a variable", argument_form);
        if (special)
            parse_special(cursor_.since(begin));
        else if (argument_.root == Root::Symbol && (cursor_.accept("+") || at_minus()))
            argument_.number = static_cast<u64>(signed_number("an offset"));
        else if (argument_.root == Root::Variable)
            parse_file();
    }

    [[nodiscard]] bool at_minus() const {
        return cursor_.peek() == '-' && !cursor_.rest().starts_with("->");
    }

    void parse_special(Span span) {
        const std::string_view name = argument_.root_name;
        const size_t digits = name.find_first_of("0123456789");
        const auto number = parse_number(name.substr(std::min(digits, name.size())), 10);
        const std::string_view stem = number ? name.substr(0, digits) : name;
        argument_.number = number.value_or(0);
        if (name == "retval")
            argument_.root = Root::ReturnValue;
        else if (name == "params")
            argument_.root = Root::Parameters;
        else if (name == "vars")
            argument_.root = Root::Variables;
        else if (name == "comm")
            argument_.root = Root::TaskName;
        else if (stem == "arg" && argument_.number != 0)
            argument_.root = Root::AbiArgument;
        else if (stem == "stack")
            argument_.root = Root::Stack;
        else
            fail_at(span, fmt::format("unknown special variable '${}'", name),
                    "there are $retval, $params, $vars, $comm, $arg1 and up, $stack and $stackN");
        if (stem == "stack" && number)
            add(Step::Kind::RawLoad, span).number = static_cast<i64>(argument_.number * 8);
    }

    void parse_file() {
        const size_t begin = cursor_.at();
        if (!cursor_.accept("@"))
            return;
        std::string_view file = cursor_.take_while(
            [](char c) { return is_word(c) || c == '/' || c == '.' || c == '-'; });
        if (cursor_.peek() == '>' && file.ends_with('-'))
            file.remove_suffix(1);
        if (file.find('.') == npos || file.starts_with("user.")) {
            cursor_.move_to(begin);
            return;
        }
        argument_.root_file = file;
        cursor_.move_to(begin + 1 + file.size());
    }

    bool parse_postfix() {
        const size_t begin = cursor_.at();
        const bool arrow = cursor_.accept("->");
        if (arrow || cursor_.accept(".")) {
            const size_t name_at = cursor_.at();
            const std::string_view member = cursor_.word();
            if (!is_identifier(member))
                fail_at({name_at, 1}, "expected a member's name", argument_form);
            add(arrow ? Step::Kind::Arrow : Step::Kind::Dot, cursor_.since(name_at)).member =
                member;
            return true;
        }
        if (cursor_.accept("[")) {
            cursor_.skip_space();
            const i64 index = signed_number("a constant index");
            expect("]");
            add(Step::Kind::Index, cursor_.since(begin)).number = index;
            return true;
        }
        // A final @user applies to every step, and is left for parse_suffixes.
        if (cursor_.accept_word("@user") && !cursor_.done() && cursor_.peek() != ':' &&
            cursor_.peek() != '@') {
            add(Step::Kind::MarkUser, cursor_.since(begin));
            return true;
        }
        cursor_.move_to(begin);
        return false;
    }

    void parse_suffixes() {
        while (!cursor_.done()) {
            if (cursor_.accept_word("@user"))
                argument_.user = true;
            else if (cursor_.accept("?"))
                argument_.optional = true;
            else if (cursor_.accept_word("@return"))
                argument_.at_return = true;
            else if (argument_.format.kind == Format::Kind::Natural && cursor_.accept(":"))
                parse_format();
            else if (cursor_.peek() == '@')
                cursor_.fail("expected '@user' or '@return'", argument_form);
            else
                cursor_.fail(fmt::format("unexpected '{}' in an argument", cursor_.peek()),
                             cursor_.peek() == ',' ? "separate arguments with spaces"
                                                   : argument_form);
        }
    }

    void parse_format() {
        Format& format = argument_.format;
        const size_t begin = cursor_.at();
        const std::string_view name = cursor_.word();
        const size_t letter = name.empty() ? npos : std::string_view("usxb").find(name[0]);
        format.bits = letter != npos ? parse_number(name.substr(1), 10).value_or(0) : 0;
        if (name == "string" || name == "ustring") {
            format.kind = name == "string" ? Format::Kind::String : Format::Kind::UserString;
        } else if (letter < 3 && (name.size() == 1 || is_width(format.bits))) {
            constexpr Format::Kind kinds[] = {Format::Kind::Unsigned, Format::Kind::Signed,
                                              Format::Kind::Hex};
            format.kind = kinds[letter];
            parse_count(begin);
        } else if (letter == 3 && format.bits != 0 && cursor_.accept("@")) {
            parse_bitfield(begin);
        } else {
            fail_at(cursor_.since(begin), fmt::format("unknown type '{}'", name), known_formats);
        }
        format.span = cursor_.since(begin);
    }

    void parse_count(size_t begin) {
        Format& format = argument_.format;
        if (format.bits == 0 || !cursor_.accept("["))
            return;
        format.count = cursor_.number("a count", "for example: buf:x8[16]");
        expect("]");
        if (format.count == 0 || format.count > limits::copy_bytes * 8 / format.bits)
            fail_at(cursor_.since(begin),
                    fmt::format("an array must take 1 to {} bytes", limits::copy_bytes),
                    "change the count");
    }

    void parse_bitfield(size_t begin) {
        Format& format = argument_.format;
        format.kind = Format::Kind::Bitfield;
        format.bit_offset = cursor_.number("a bit offset", known_formats);
        expect("/");
        format.container_bits = cursor_.number("a size in bits", known_formats);
        if (!is_width(format.container_bits) || format.bits > format.container_bits ||
            format.bit_offset > format.container_bits - format.bits)
            fail_at(cursor_.since(begin), "these bits do not fit in 8, 16, 32 or 64",
                    "for example: b4@2/32 is four bits from bit 2 of a 32-bit word");
    }

    Cursor cursor_;
    ArgumentSpec argument_;
    size_t depth_ = 0;
};

} // namespace

ArgumentSpec parse_argument(std::string_view text, Span where) {
    return ArgumentParser(text, where).parse();
}

} // namespace probec
