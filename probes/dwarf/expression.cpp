// Evaluates DWARF expressions: sections 2.5 and 2.6 of DWARF 5, and GCC's extensions.

#include "probes/dwarf/expression.h"

#include "common/base/reader.h"
#include "common/model/limits.h"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr int most_steps = 2000;
constexpr int most_forks = 16;

// An entry of the DWARF stack. A typed value is kept sign- or zero-extended to 64 bits.
struct Operand {
    Expr value;
    BaseType type;
    u64 width = 64; // less where GCC shows that it computed a generic value in fewer bits
};

Operand typed(Expr value, BaseType type) {
    return {type.bits == 0 ? std::move(value)
                           : expr::extend(std::move(value), type.bits, type.is_signed),
            type};
}

Expr negation(const Expr& condition) {
    return expr::binary(Op::Xor, condition, 1);
}

Expr compare(u8 opcode, const Operand& left, const Operand& right) {
    const Op less = left.type.bits == 0 || left.type.is_signed ? Op::LessSigned : Op::LessUnsigned;
    switch (opcode) {
    case DW_OP_eq: return expr::binary(Op::Equal, left.value, right.value);
    case DW_OP_ne: return expr::binary(Op::NotEqual, left.value, right.value);
    case DW_OP_lt: return expr::binary(less, left.value, right.value);
    case DW_OP_gt: return expr::binary(less, right.value, left.value);
    case DW_OP_ge: return negation(expr::binary(less, left.value, right.value));
    default: return negation(expr::binary(less, right.value, left.value));
    }
}

// For DWARF's generic type, DW_OP_div is signed but DW_OP_mod is unsigned.
Expr calculate(u8 opcode, const Operand& left, const Expr& right) {
    const u64 bits = left.type.bits != 0 ? left.type.bits : left.width;
    const auto plain = [&](Op op) { return expr::binary(op, left.value, right); };
    switch (opcode) {
    case DW_OP_plus: return plain(Op::Add);
    case DW_OP_minus: return plain(Op::Subtract);
    case DW_OP_mul: return plain(Op::Multiply);
    case DW_OP_and: return plain(Op::And);
    case DW_OP_or: return plain(Op::Or);
    case DW_OP_xor: return plain(Op::Xor);
    case DW_OP_shl: return plain(Op::ShiftLeft);
    case DW_OP_shr:
        return expr::binary(Op::ShiftRight, expr::extend(left.value, bits, false), right);
    case DW_OP_shra:
        return expr::binary(Op::ShiftRightSigned, expr::extend(left.value, bits, true), right);
    case DW_OP_div:
        return plain(left.type.bits == 0 || left.type.is_signed ? Op::DivideSigned
                                                                : Op::DivideUnsigned);
    default:
        if (!left.type.is_signed)
            return plain(Op::ModuloUnsigned);
        return expr::binary(Op::Subtract, left.value,
                            expr::binary(Op::Multiply, plain(Op::DivideSigned), right));
    }
}

// GCC widens a value with a mask, or with a shift to the top of 64 bits. Until then, each operation
// has the width of its operands.
u64 width_after(u8 opcode, const Operand& left, const Operand& right) {
    const u64 number = constant_of(right.value).value_or(0);
    if ((opcode == DW_OP_and && (number == 0xff || number == 0xffff || number == 0xffffffff)) ||
        (opcode == DW_OP_shl && number >= 32))
        return 64;
    const bool shifts = opcode == DW_OP_shl || opcode == DW_OP_shr || opcode == DW_OP_shra;
    return shifts ? left.width : std::min(left.width, right.width);
}

// The DWARF stack machine for one piece of a location. A DW_OP_bra on a value that is known only at
// run time forks the machine, and the two results are merged with Op::Select.
class Machine {
public:
    struct Budget {
        int steps = most_steps;
        int forks = most_forks;
    };

    Machine(Reader reader, ExpressionContext& context, Budget& budget)
        : reader_(reader), context_(context), budget_(budget) {}

    [[nodiscard]] const Reader& reader() const { return reader_; }

    // Stops before DW_OP_piece, DW_OP_bit_piece or the end.
    Storage run() {
        while (!reader_.done()) {
            const u8 opcode = Reader(reader_).byte();
            if (opcode == DW_OP_piece || opcode == DW_OP_bit_piece)
                break;
            if (--budget_.steps < 0)
                return missing(Reason::ExpressionLoops);
            reader_.byte();
            if (opcode == DW_OP_bra) {
                if (auto merged = branch())
                    return *merged;
            } else if (!locate(opcode) && !push_constant(opcode) && !push_from_context(opcode) &&
                       !rearrange(opcode) && !compute(opcode)) {
                throw ValueUnavailable(
                    Reason(Reason::UnknownOperation, fmt::format("{:#x}", opcode)));
            }
        }
        if (reason_)
            return missing(reason_);
        if (storage_)
            return *storage_;
        if (stack_.empty())
            return missing(Reason::OptimisedOut);
        return memory_storage(pop().value, context_.space());
    }

private:
    void push(Expr value, BaseType type = {}, u64 width = 64) {
        if (value->weight > limits::expression_nodes) {
            spoil(Reason::ExpressionTooLong);
            value = expr::constant(0);
        }
        stack_.push_back(typed(std::move(value), type));
        if (context_.is_by_gcc())
            stack_.back().width = width;
    }

    Operand pop() {
        Operand top = peek(0);
        stack_.pop_back();
        return top;
    }

    [[nodiscard]] Operand peek(size_t depth) const {
        if (depth >= stack_.size())
            throw ValueUnavailable(Reason::MalformedExpression);
        return stack_[stack_.size() - 1 - depth];
    }

    // Marks this piece unavailable without throwing, so that later pieces can still be read.
    void spoil(Reason reason) {
        if (!reason_)
            reason_ = std::move(reason);
    }

    template <typename Question>
    Expr ask(Question question) {
        try {
            return question();
        } catch (const ValueUnavailable& unavailable) {
            spoil(unavailable.reason);
            return expr::failure();
        }
    }

    Expr register_value(u64 number) {
        return ask([&] { return context_.register_value(number); });
    }

    BaseType read_type() {
        const u64 offset = reader_.uleb();
        BaseType type;
        if (offset != 0)
            ask([&] {
                type = context_.base_type(offset);
                return Expr();
            });
        return type;
    }

    void jump(i16 distance) { reader_.seek(reader_.offset() + static_cast<u64>(distance)); }

    std::optional<Storage> branch() {
        const auto distance = reader_.read<i16>();
        const Expr condition = pop().value;
        if (const auto known = constant_of(condition)) {
            jump(*known != 0 ? distance : i16{0});
            return std::nullopt;
        }
        if (distance < 0 || --budget_.forks < 0)
            throw ValueUnavailable(Reason::ExpressionLoops);
        Machine other = *this;
        other.jump(distance);
        const Storage taken = other.run();
        Storage fallen = run();
        if (taken.size() != 1 || fallen.size() != 1 || other.reader_.offset() != reader_.offset())
            throw ValueUnavailable(Reason::MalformedExpression);
        if (!taken[0].expression || !fallen[0].expression)
            return taken[0].expression ? fallen : taken;
        if (taken[0].kind != fallen[0].kind)
            throw ValueUnavailable(Reason::MalformedExpression);
        fallen[0].expression = expr::select(condition, taken[0].expression, fallen[0].expression);
        return fallen;
    }

    bool locate(u8 opcode) {
        if (opcode >= DW_OP_reg0 && opcode <= DW_OP_reg31) {
            storage_ = value_storage(register_value(opcode - u64{DW_OP_reg0}));
            return true;
        }
        switch (opcode) {
        case DW_OP_regx: storage_ = value_storage(register_value(reader_.uleb())); break;
        case DW_OP_stack_value: storage_ = value_storage(pop().value); break;
        case DW_OP_implicit_value: storage_ = bytes_storage(reader_.take(reader_.uleb())); break;
        case DW_OP_implicit_pointer:
        case DW_OP_GNU_implicit_pointer: {
            const auto entry = reader_.read<u32>();
            storage_ =
                Storage{{.kind = Piece::Kind::Pointer,
                         .pointee = std::make_shared<Storage>(context_.storage_of_die(entry)),
                         .pointee_offset = reader_.sleb()}};
            break;
        }
        case DW_OP_GNU_uninit: spoil(Reason::Uninitialised); break;
        case DW_OP_form_tls_address:
        case DW_OP_GNU_push_tls_address:
            push(expr::binary(Op::Add, ask([&] { return context_.thread_block(); }), pop().value));
            break;
        case DW_OP_skip: jump(reader_.read<i16>()); break;
        case DW_OP_nop: break;
        default: return false;
        }
        return true;
    }

    bool push_constant(u8 opcode) {
        if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
            push(expr::constant(opcode - u64{DW_OP_lit0}));
        } else if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
            const unsigned form = opcode - unsigned{DW_OP_const1u};
            const size_t size = size_t{1} << (form / 2);
            push(expr::constant(extend_bits(reader_.number(size), size * 8, form % 2 != 0)));
        } else if (opcode == DW_OP_constu) {
            push(expr::constant(reader_.uleb()));
        } else if (opcode == DW_OP_consts) {
            push(expr::constant(static_cast<u64>(reader_.sleb())));
        } else if (opcode == DW_OP_const_type || opcode == DW_OP_GNU_const_type) {
            const BaseType type = read_type();
            Reader value(reader_.take(reader_.byte()), "a constant");
            push(expr::constant(value.number(std::min<size_t>(value.left(), 8))), type);
        } else {
            return false;
        }
        return true;
    }

    void push_offset(Expr base) {
        push(expr::plus(std::move(base), static_cast<u64>(reader_.sleb())));
    }

    void push_entry_value() {
        const auto number = sole_register(reader_.take(reader_.uleb()));
        const Expr value = ask([&] {
            if (!number)
                throw ValueUnavailable(Reason::EntryMemory);
            return context_.entry_value(*number);
        });
        push(value, {}, value->op == Op::Extend ? value->value : 64);
    }

    bool push_from_context(u8 opcode) {
        if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
            push_offset(register_value(opcode - u64{DW_OP_breg0}));
            return true;
        }
        ExpressionContext& around = context_;
        switch (opcode) {
        case DW_OP_bregx: push_offset(register_value(reader_.uleb())); break;
        case DW_OP_fbreg: push_offset(ask([&] { return around.frame_base(); })); break;
        case DW_OP_call_frame_cfa: push(ask([&] { return around.call_frame_address(); })); break;
        case DW_OP_addr:
            push(ask([&] { return around.run_time_address(reader_.read<u64>()); }));
            break;
        case DW_OP_addrx:
        case DW_OP_GNU_addr_index:
            push(ask(
                [&] { return around.run_time_address(around.indexed_address(reader_.uleb())); }));
            break;
        case DW_OP_constx: push(expr::constant(around.indexed_address(reader_.uleb()))); break;
        case DW_OP_regval_type:
        case DW_OP_GNU_regval_type: {
            const Expr value = register_value(reader_.uleb());
            push(value, read_type());
            break;
        }
        case DW_OP_entry_value:
        case DW_OP_GNU_entry_value: push_entry_value(); break;
        case DW_OP_GNU_parameter_ref:
            push(ask([&] { return around.parameter_value(reader_.read<u32>()); }));
            break;
        default: return false;
        }
        return true;
    }

    bool rearrange(u8 opcode) {
        switch (opcode) {
        case DW_OP_dup: stack_.push_back(peek(0)); break;
        case DW_OP_over: stack_.push_back(peek(1)); break;
        case DW_OP_pick: stack_.push_back(peek(reader_.byte())); break;
        case DW_OP_drop: pop(); break;
        case DW_OP_swap:
        case DW_OP_rot: {
            const Operand top = pop();
            const size_t below = opcode == DW_OP_swap ? 1 : 2;
            if (stack_.size() < below)
                throw ValueUnavailable(Reason::MalformedExpression);
            stack_.insert(stack_.end() - static_cast<ptrdiff_t>(below), top);
            break;
        }
        default: return false;
        }
        return true;
    }

    void load(u64 size, BaseType type) {
        if (size == 0 || size > 8)
            spoil(Reason::WiderThan64Bits);
        size = std::clamp<u64>(size, 1, 8);
        push(expr::load(pop().value, size, context_.space()), type, size * 8);
    }

    void compute_unary(u8 opcode) {
        const Operand top = pop();
        const Expr negated = expr::binary(Op::Subtract, expr::constant(0), top.value);
        if (opcode == DW_OP_plus_uconst)
            push(expr::plus(top.value, reader_.uleb()), top.type, top.width);
        else if (opcode == DW_OP_not)
            push(expr::binary(Op::Xor, top.value, ~u64{0}), top.type, top.width);
        else if (opcode == DW_OP_neg)
            push(negated, top.type, top.width);
        else if (top.type.bits != 0 && !top.type.is_signed)
            push(top.value, top.type);
        else
            push(expr::select(expr::binary(Op::LessSigned, top.value, 0), negated, top.value),
                 top.type);
    }

    bool compute(u8 opcode) {
        switch (opcode) {
        case DW_OP_deref: load(8, {}); break;
        case DW_OP_deref_size: load(reader_.byte(), {}); break;
        case DW_OP_deref_type:
        case DW_OP_GNU_deref_type: {
            const u8 size = reader_.byte();
            load(size, read_type());
            break;
        }
        case DW_OP_convert:
        case DW_OP_GNU_convert:
        case DW_OP_reinterpret:
        case DW_OP_GNU_reinterpret: {
            const BaseType type = read_type();
            push(pop().value, type);
            break;
        }
        case DW_OP_abs:
        case DW_OP_neg:
        case DW_OP_not:
        case DW_OP_plus_uconst: compute_unary(opcode); break;
        default:
            const bool compares = opcode >= DW_OP_eq && opcode <= DW_OP_ne;
            if (!compares && (opcode < DW_OP_and || opcode > DW_OP_xor))
                return false;
            const Operand right = pop();
            const Operand left = pop();
            if (compares)
                push(compare(opcode, left, right));
            else
                push(calculate(opcode, left, right.value), left.type,
                     width_after(opcode, left, right));
        }
        return true;
    }

    Reader reader_;
    ExpressionContext& context_;
    Budget& budget_;
    std::vector<Operand> stack_;
    std::optional<Storage> storage_;
    Reason reason_;
};

} // namespace

Storage evaluate(Bytes description, ExpressionContext& context) {
    Storage whole;
    Machine::Budget budget;
    Reader reader(description, "a DWARF expression");
    try {
        do {
            Machine machine(reader, context, budget);
            const Storage part = machine.run();
            reader = machine.reader();
            u64 bits = Piece::all_the_rest;
            u64 skipped = 0;
            if (!reader.done() && budget.steps >= 0) {
                const bool in_bytes = reader.byte() == DW_OP_piece;
                bits = std::min<u64>(reader.uleb(), ~u32{0}) * (in_bytes ? 8 : 1);
                skipped = in_bytes ? 0 : reader.uleb();
            }
            std::ranges::copy(slice(part, skipped, bits), std::back_inserter(whole));
        } while (!reader.done() && budget.steps >= 0);
    } catch (const ValueUnavailable& unavailable) {
        whole.push_back({.reason = unavailable.reason});
    }
    return whole;
}

std::optional<u64> sole_register(Bytes description) {
    Reader reader(description, "a DWARF expression");
    const u8 opcode = reader.done() ? u8{DW_OP_nop} : reader.byte();
    std::optional<u64> number;
    if (opcode >= DW_OP_reg0 && opcode <= DW_OP_reg31)
        number = opcode - u64{DW_OP_reg0};
    else if (opcode == DW_OP_regx)
        number = reader.uleb();
    return reader.done() ? number : std::nullopt;
}

} // namespace probec
