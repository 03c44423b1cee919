#include "probes/sites/usdt.h"

#include "common/base/reader.h"
#include "common/base/text.h"

#include <fmt/core.h>

#include <bit>

namespace probec {
namespace {

// Reads one operand: x86's %eax, $5, -8(%rbp), name+4(%rip) and (%rax,%rbx,4), or arm64's x0, 5 and
// [sp, 12]. Anything else throws ValueUnavailable.
class UsdtOperand {
public:
    UsdtOperand(const Image& image, u64 address, std::string_view text)
        : image_(image), address_(address), text_(text) {}

    [[nodiscard]] Storage storage() const {
        if (text_.starts_with('[') && text_.ends_with(']')) {
            const auto parts = split(text_.substr(1, text_.size() - 2), ',');
            if (parts.size() > 2)
                give_up();
            return memory_storage(
                expr::plus(register_named(parts[0]), parts.size() == 2 ? number(parts[1]) : 0),
                Space::User);
        }
        if (text_.ends_with(')'))
            return memory_storage(indexed_address(), Space::User);
        const bool is_constant = text_.starts_with('$') ||
                                 (image_.arch().code.has_one_size() && !text_.starts_with('x') &&
                                  !text_.starts_with('w') && text_ != "sp");
        return value_storage(
            is_constant ? expr::constant(number(text_.substr(text_.starts_with('$') ? 1 : 0)))
                        : register_named(text_));
    }

private:
    [[noreturn]] void give_up() const {
        throw ValueUnavailable(text_.find("mm") != npos
                                   ? Reason(Reason::FloatRegister)
                                   : Reason(Reason::UsdtOperand, std::string(text_)));
    }

    [[nodiscard]] u64 number(std::string_view digits) const {
        digits = trim(digits);
        digits.remove_prefix(digits.starts_with('#') ? 1 : 0);
        const bool is_negative = digits.starts_with('-');
        const auto value = parse_number(digits.substr(is_negative ? 1 : 0));
        if (!value)
            give_up();
        return is_negative ? -*value : *value;
    }

    // The low part of a register has its own name: %eax, %al, %sil, %r8d or w0.
    [[nodiscard]] Expr register_named(std::string_view written) const {
        written = trim(written);
        const std::string name(written.substr(written.starts_with('%') ? 1 : 0));
        const std::string stem = name.substr(0, name.size() - 1);
        const char last = name.empty() ? '\0' : name.back();
        for (const std::string& whole :
             {name, name.starts_with('e') ? name.substr(1) : "",
              name.starts_with('w') ? 'x' + name.substr(1) : "",
              last == 'l' || last == 'd' || last == 'w' || last == 'b' ? stem : "",
              last == 'l' ? stem + 'x' : ""})
            if (const Register* found =
                    whole.empty() ? nullptr : image_.arch().find_register(whole))
                return expr::reg(found->number);
        give_up();
    }

    // A sum of numbers and at most one symbol.
    [[nodiscard]] Expr displacement(std::string_view text, bool needs_symbol) const {
        Expr sum = expr::constant(0);
        for (const std::string_view term :
             text.empty() ? std::vector<std::string_view>{} : split(text, '+')) {
            const auto symbols = image_.symbols().named(term);
            const bool is_symbol =
                symbols.size() == 1 && symbols[0]->kind != Symbol::Kind::Undefined;
            needs_symbol &= !is_symbol;
            sum = expr::binary(Op::Add,
                               is_symbol ? image_.run_time_address(
                                               symbols[0]->address,
                                               {expr::reg(image_.arch().program_counter), address_})
                                         : expr::constant(number(term)),
                               sum);
        }
        if (needs_symbol)
            give_up();
        return sum;
    }

    [[nodiscard]] Expr indexed_address() const {
        const size_t open = text_.find('(');
        if (open == npos)
            give_up();
        const auto parts = split(text_.substr(open + 1, text_.size() - open - 2), ',');
        const bool is_relative = parts[0] == "%rip";
        Expr address = displacement(text_.substr(0, open), is_relative);
        if (!is_relative && !parts[0].empty())
            address = expr::binary(Op::Add, register_named(parts[0]), address);
        if (parts.size() > 1)
            address = expr::binary(Op::Add, address,
                                   expr::binary(Op::Multiply, register_named(parts[1]),
                                                parts.size() > 2 ? number(parts[2]) : 1));
        return address;
    }

    const Image& image_;
    u64 address_;
    std::string_view text_;
};

// A size is negative for a signed number, and is followed by an f for a floating-point one.
Variable usdt_variable(const Image& image, u64 address, std::string_view text) {
    static TypeStore types;
    const size_t at = text.find('@');
    std::string_view size = at != npos ? text.substr(0, at) : "8";
    const bool is_signed = size.starts_with('-');
    const bool is_float = size.ends_with('f');
    size = size.substr(is_signed ? 1 : 0, size.size() - (is_signed ? 1 : 0) - (is_float ? 1 : 0));
    const u64 bytes = parse_number(size).value_or(0);
    if (!std::has_single_bit(bytes) || bytes > 8)
        return {types.raw_word(), missing({Reason::UsdtOperand, std::string(text)})};
    const Type* type = is_float ? types.add({.kind = Type::Kind::Float,
                                             .name = bytes == 4 ? "float" : "double",
                                             .size = bytes})
                                : types.integer(bytes, is_signed);
    try {
        return {type, UsdtOperand(image, address, text.substr(at + 1)).storage()};
    } catch (const ValueUnavailable& unavailable) {
        return {type, missing(unavailable.reason)};
    }
}

} // namespace

std::vector<UsdtProbe> usdt_probes(const Image& image) {
    constexpr u32 probe_note = 3;
    std::vector<UsdtProbe> probes;
    if (!image.is_program())
        return probes;
    const Section* base = image.code()->section(".stapsdt.base");
    for (Reader notes(image.code()->contents(".note.stapsdt"), ".note.stapsdt"); !notes.done();) {
        const auto header = notes.read<Elf64_Nhdr>();
        notes.take(round_up(header.n_namesz, 4));
        Reader note(notes.take(round_up(header.n_descsz, 4)), ".note.stapsdt");
        if (header.n_type != probe_note)
            continue;
        const auto [address, linked_base, semaphore] = note.read<std::array<u64, 3>>();
        const u64 shift = base != nullptr ? base->address - linked_base : 0; // by prelink
        const std::string_view provider = note.c_string();
        const std::string_view name = note.c_string();
        probes.push_back({fmt::format("{}:{}", provider, name), address + shift,
                          semaphore != 0 ? semaphore + shift : 0, std::string(note.c_string())});
    }
    return probes;
}

std::vector<std::pair<std::string, Variable>> usdt_arguments(const Image& image,
                                                             const UsdtProbe& probe) {
    std::vector<std::string> operands;
    for (const std::string_view word : words(probe.arguments))
        if (!operands.empty() && operands.back().ends_with(','))
            operands.back() += word;
        else
            operands.emplace_back(word);
    std::vector<std::pair<std::string, Variable>> variables;
    variables.reserve(operands.size());
    for (const std::string& operand : operands)
        variables.emplace_back(fmt::format("arg{}", variables.size() + 1),
                               usdt_variable(image, probe.address, operand));
    return variables;
}

} // namespace probec
