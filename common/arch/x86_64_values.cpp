#include "common/arch/x86_64_values.h"

#include <bit>

namespace probec::x86 {
namespace {

using Comparison = Semantics::Comparison;

enum FlagBit : u8 { Carry = 0, Parity = 2, Zero = 6, Sign = 7, Overflow = 11 };

// Null unless it is a general register, or the low part of one.
Expr register_value(ZydisRegister part) {
    const bool is_high_byte = part >= ZYDIS_REGISTER_AH && part <= ZYDIS_REGISTER_BH;
    return bit_of(part) != 0 && !is_high_byte
               ? expr::reg(static_cast<u32>(std::countr_zero(bit_of(part))))
               : nullptr;
}

Expr address_value(const ZydisDecodedInstruction& raw, const ZydisDecodedOperandMem& memory) {
    const Expr base = register_value(memory.base);
    const Expr index =
        memory.index != ZYDIS_REGISTER_NONE ? register_value(memory.index) : expr::constant(0);
    if (!base || !index || raw.address_width != 64 || memory.segment == ZYDIS_REGISTER_FS ||
        memory.segment == ZYDIS_REGISTER_GS)
        return nullptr;
    return expr::plus(expr::binary(Op::Add, base, expr::binary(Op::Multiply, index, memory.scale)),
                      static_cast<u64>(memory.disp.value));
}

// A register, memory or immediate operand, with whatever is above its own bits.
Expr operand_value(const ZydisDecodedInstruction& raw, const ZydisDecodedOperand& operand,
                   Space space) {
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return expr::constant(operand.imm.value.u);
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_value(operand.reg.value);
    const Expr address = address_value(raw, operand.mem);
    return address && raw.mnemonic != ZYDIS_MNEMONIC_LEA
               ? expr::load(address, operand.size / 8U, space)
               : address;
}

// What an instruction writes to its first operand, or null.
Expr result_of(ZydisMnemonic mnemonic, const Expr& old, u64 bits, const Expr& source,
               u64 source_bits) {
    const auto count = [&] { return expr::binary(Op::And, source, bits - 1); };
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_MOV: return source;
    case ZYDIS_MNEMONIC_MOVZX: return expr::extend(source, source_bits, false);
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD: return expr::extend(source, source_bits, true);
    case ZYDIS_MNEMONIC_ADD: return expr::binary(Op::Add, old, source);
    case ZYDIS_MNEMONIC_SUB: return expr::binary(Op::Subtract, old, source);
    case ZYDIS_MNEMONIC_AND: return expr::binary(Op::And, old, source);
    case ZYDIS_MNEMONIC_OR: return expr::binary(Op::Or, old, source);
    case ZYDIS_MNEMONIC_XOR:
        return equal(old, source) ? expr::constant(0) : expr::binary(Op::Xor, old, source);
    case ZYDIS_MNEMONIC_SHL: return expr::binary(Op::ShiftLeft, old, count());
    case ZYDIS_MNEMONIC_SHR:
        return expr::binary(Op::ShiftRight, expr::extend(old, bits, false), count());
    case ZYDIS_MNEMONIC_SAR:
        return expr::binary(Op::ShiftRightSigned, expr::extend(old, bits, true), count());
    default: return nullptr;
    }
}

// The low four bits of a Jcc, CMOVcc or SETcc opcode are its condition, and the lowest negates it.
Expr condition_of(u8 opcode) {
    const auto flag = [](u64 bit) {
        return expr::binary(Op::ShiftRight, expr::reg(flags_register), bit);
    };
    const auto [carry, parity, zero, sign, overflow] =
        std::tuple(flag(Carry), flag(Parity), flag(Zero), flag(Sign), flag(Overflow));
    const Expr less = expr::binary(Op::Xor, sign, overflow);
    const Expr conditions[] = {overflow, carry,  zero, expr::binary(Op::Or, carry, zero),
                               sign,     parity, less, expr::binary(Op::Or, less, zero)};
    return expr::binary(Op::Equal, expr::extend(conditions[opcode >> 1 & 7], 1, false),
                        ~opcode & 1U);
}

class SemanticsReader {
public:
    SemanticsReader(const ZydisDecodedInstruction& raw, const ZydisDecodedOperand* operands)
        : raw_(raw), operands_(operands), first_(operands[0]), old_(value(0)), source_(value(1)) {}

    Semantics read() {
        for (const ZydisDecodedOperand& operand : std::span(operands_, raw_.operand_count))
            if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
                (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0)
                made_.store = {raw_.meta.category != ZYDIS_CATEGORY_STRINGOP
                                   ? address_value(raw_, operand.mem)
                                   : nullptr,
                               nullptr, operand.size / 8U};
        switch (raw_.meta.category) {
        case ZYDIS_CATEGORY_CALL:
        case ZYDIS_CATEGORY_UNCOND_BR:
            return {.target = first_.type != ZYDIS_OPERAND_TYPE_IMMEDIATE ? old_ : nullptr};
        case ZYDIS_CATEGORY_CMOV: choose(raw_.opcode, source_, old_); break;
        case ZYDIS_CATEGORY_SETCC: choose(raw_.opcode, expr::constant(1), expr::constant(0)); break;
        default: compute();
        }
        return std::move(made_);
    }

private:
    [[nodiscard]] Expr value(size_t index) const {
        const ZydisDecodedOperand& operand = operands_[index];
        if (index >= raw_.operand_count_visible || operand.size > 64)
            return nullptr;
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value >= ZYDIS_REGISTER_AH &&
            operand.reg.value <= ZYDIS_REGISTER_BH)
            return expr::binary(
                Op::ShiftRight,
                expr::reg(static_cast<u32>(std::countr_zero(bit_of(operand.reg.value)))), 8);
        return operand_value(raw_, operand, Space::Kernel);
    }

    // Writes to the first operand.
    void write(std::vector<Semantics::Result>& results, const Expr& value) {
        if (first_.type == ZYDIS_OPERAND_TYPE_MEMORY && made_.store)
            made_.store->value = value;
        else if (const Expr own = first_.type == ZYDIS_OPERAND_TYPE_REGISTER && value
                                      ? register_value(first_.reg.value)
                                      : nullptr)
            results.push_back({static_cast<u32>(own->value),
                               expr::extend(value, first_.size, false),
                               static_cast<u8>(first_.size >= 32 ? 64 : first_.size)});
    }

    void choose(u8 opcode, const Expr& then, const Expr& otherwise) {
        if (first_.type != ZYDIS_OPERAND_TYPE_REGISTER)
            return;
        made_.condition = condition_of(opcode);
        write(made_.results, then);
        write(made_.otherwise, otherwise);
    }

    void compare(Comparison::Kind kind, Expr left, Expr right) {
        made_.comparison = {kind, std::move(left), std::move(right), static_cast<u8>(first_.size)};
    }

    void move_stack() {
        const Expr stack = expr::reg(stack_register);
        if (raw_.mnemonic == ZYDIS_MNEMONIC_PUSH || raw_.mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
            made_.store = {expr::plus(stack, -u64{8}), old_, 8};
            made_.results.push_back({stack_register, made_.store->address});
            return;
        }
        constexpr u32 frame_register = 6;
        const Expr top = raw_.mnemonic == ZYDIS_MNEMONIC_LEAVE ? expr::reg(frame_register) : stack;
        const Expr popped = expr::load(top, 8, Space::Kernel);
        if (raw_.mnemonic == ZYDIS_MNEMONIC_LEAVE)
            made_.results.push_back({frame_register, popped});
        else if (raw_.mnemonic == ZYDIS_MNEMONIC_POP)
            write(made_.results, popped);
        made_.results.push_back({stack_register, expr::plus(top, 8)});
    }

    void compute() {
        constexpr u8 if_carry = 2;
        const Expr all_ones = expr::constant(~u64{0});
        const bool is_same = old_ && source_ && equal(old_, source_);
        switch (raw_.mnemonic) {
        case ZYDIS_MNEMONIC_PUSH:
        case ZYDIS_MNEMONIC_PUSHFQ:
        case ZYDIS_MNEMONIC_POP:
        case ZYDIS_MNEMONIC_POPFQ:
        case ZYDIS_MNEMONIC_LEAVE: move_stack(); return;
        case ZYDIS_MNEMONIC_UD1:
        case ZYDIS_MNEMONIC_UD2: made_.raises_exception = true; return;
        case ZYDIS_MNEMONIC_CDQE:
            made_.results.push_back({0, expr::extend(expr::reg(0), 32, true)});
            return;
        case ZYDIS_MNEMONIC_CMP: compare(Comparison::Kind::Subtract, old_, source_); return;
        case ZYDIS_MNEMONIC_BT: compare(Comparison::Kind::BitTest, old_, source_); return;
        case ZYDIS_MNEMONIC_TEST:
            compare(Comparison::Kind::And, old_, is_same ? all_ones : source_);
            return;
        case ZYDIS_MNEMONIC_SBB:
            if (is_same)
                choose(if_carry, all_ones, expr::constant(0));
            return;
        case ZYDIS_MNEMONIC_NEG:
            compare(Comparison::Kind::Subtract, expr::constant(0), old_);
            write(made_.results,
                  old_ ? expr::binary(Op::Subtract, expr::constant(0), old_) : nullptr);
            return;
        case ZYDIS_MNEMONIC_NOT:
            write(made_.results, old_ ? expr::binary(Op::Xor, old_, all_ones) : nullptr);
            return;
        case ZYDIS_MNEMONIC_SUB: compare(Comparison::Kind::Subtract, old_, source_); break;
        case ZYDIS_MNEMONIC_ADD: compare(Comparison::Kind::Add, old_, source_); break;
        case ZYDIS_MNEMONIC_AND: compare(Comparison::Kind::And, old_, source_); break;
        default: break;
        }
        const Expr result = old_ && source_ && raw_.operand_count_visible == 2
                                ? result_of(raw_.mnemonic, old_, first_.size == 64 ? 64 : 32,
                                            source_, operands_[1].size)
                                : nullptr;
        if (raw_.mnemonic == ZYDIS_MNEMONIC_OR || raw_.mnemonic == ZYDIS_MNEMONIC_XOR)
            compare(Comparison::Kind::And, result, all_ones);
        const bool is_narrow_shift = raw_.meta.category == ZYDIS_CATEGORY_SHIFT && first_.size < 32;
        write(made_.results, raw_.mnemonic == ZYDIS_MNEMONIC_MOV ? source_
                             : is_narrow_shift                   ? nullptr
                                                                 : result);
    }

    const ZydisDecodedInstruction& raw_;
    const ZydisDecodedOperand* operands_;
    const ZydisDecodedOperand& first_;
    Expr old_;
    Expr source_;
    Semantics made_;
};

} // namespace

const ZydisDecoder* decoder() {
    static const ZydisDecoder one = [] {
        ZydisDecoder made;
        ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        return made;
    }();
    return &one;
}

u64 bit_of(ZydisRegister part) {
    constexpr u32 dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    const auto whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return 0;
    return u64{1} << dwarf_numbers[whole - ZYDIS_REGISTER_RAX];
}

std::vector<Assignment> assignments(Bytes code, Space space) {
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(decoder(), code.data(), code.size(), &raw, operands)))
        return {};
    const Expr stack = expr::reg(stack_register);
    if (raw.mnemonic == ZYDIS_MNEMONIC_PUSH && raw.operand_width == 64)
        return {{stack_register, expr::plus(stack, -u64{8})}};
    const auto& [to, from] = std::tie(operands[0], operands[1]);
    // A write of fewer than 32 bits keeps the rest of the register.
    const Expr old =
        raw.operand_count_visible != 0 && to.type == ZYDIS_OPERAND_TYPE_REGISTER && to.size >= 32
            ? register_value(to.reg.value)
            : nullptr;
    if (!old)
        return {};
    const auto number = static_cast<u32>(old->value);
    if (raw.mnemonic == ZYDIS_MNEMONIC_POP)
        return {{number, expr::load(stack, 8, space)}, {stack_register, expr::plus(stack, 8)}};
    const Expr source = raw.operand_count_visible == 2 && from.size <= 64
                            ? operand_value(raw, from, space)
                            : nullptr;
    const Expr value = source ? result_of(raw.mnemonic, old, to.size, source, from.size) : nullptr;
    if (!value)
        return {};
    return {{number, expr::extend(value, to.size, false)}};
}

Expr branch_condition(Bytes code) {
    ZydisDecodedInstruction raw;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(decoder(), nullptr, code.data(), code.size(), &raw)) ||
        raw.opcode >> 4 != (raw.opcode_map == ZYDIS_OPCODE_MAP_0F ? 8 : 7))
        return nullptr;
    return condition_of(raw.opcode);
}

Semantics semantics(Bytes code) {
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT]{};
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(decoder(), code.data(), code.size(), &raw, operands)))
        return {};
    if (raw.meta.category == ZYDIS_CATEGORY_COND_BR)
        return {.condition = branch_condition(code)};
    return SemanticsReader(raw, operands).read();
}

u64 flags_after(const Comparison& comparison, u64 left, u64 right) {
    if (comparison.kind == Comparison::Kind::BitTest)
        return (left >> (right % comparison.bits) & 1) << Carry;
    const Outcome outcome = outcome_of(comparison, left, right);
    const bool is_even = std::popcount(static_cast<u8>(outcome.result)) % 2 == 0;
    return u64{outcome.wraps} << Carry | u64{is_even} << Parity | u64{outcome.result == 0} << Zero |
           u64{outcome.is_negative} << Sign | u64{outcome.overflows} << Overflow;
}

} // namespace probec::x86
