#include "binary/instruction.h"

#include "base/reader.h"

#include <Zydis/Zydis.h>

#include <bit>
#include <tuple>

namespace probec {
namespace {

using Kind = Instruction::Kind;

const ZydisDecoder* x86_decoder() {
    static const ZydisDecoder decoder = [] {
        ZydisDecoder made;
        ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        return made;
    }();
    return &decoder;
}

Kind x86_kind(const ZydisDecodedInstruction& raw) {
    const bool direct = raw.raw.imm[0].is_relative != 0;
    switch (raw.meta.category) {
    case ZYDIS_CATEGORY_CALL: return Kind::Call;
    case ZYDIS_CATEGORY_COND_BR: return direct ? Kind::Branch : Kind::Plain;
    case ZYDIS_CATEGORY_UNCOND_BR: return direct ? Kind::Jump : Kind::IndirectJump;
    case ZYDIS_CATEGORY_RET: return Kind::Return;
    default: break;
    }
    // ud2 is not a trap here: the kernel resumes after one that is a WARN.
    if (raw.mnemonic == ZYDIS_MNEMONIC_INT3)
        return Kind::Trap;
    return raw.mnemonic == ZYDIS_MNEMONIC_NOP ? Kind::Padding : Kind::Plain;
}

std::optional<Instruction> decode_x86(Bytes code, u64 address) {
    ZydisDecodedInstruction raw;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(x86_decoder(), nullptr, code.data(), code.size(), &raw)))
        return std::nullopt;
    Instruction decoded{address, 0, raw.length, x86_kind(raw)};
    if (raw.raw.imm[0].is_relative != 0)
        decoded.target = decoded.end() + raw.raw.imm[0].value.u;
    return decoded;
}

u64 x86_bit(ZydisRegister part) {
    constexpr u32 dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    const auto whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return 0;
    return u64{1} << dwarf_numbers[whole - ZYDIS_REGISTER_RAX];
}

// Such as `xor %eax,%eax`, and `push %rax` to align the stack: the value does not matter.
bool ignores_its_input(const ZydisDecodedInstruction& raw, const ZydisDecodedOperand* operands) {
    if (raw.mnemonic == ZYDIS_MNEMONIC_PUSH || raw.mnemonic == ZYDIS_MNEMONIC_NOP)
        return true;
    return (raw.mnemonic == ZYDIS_MNEMONIC_XOR || raw.mnemonic == ZYDIS_MNEMONIC_SUB ||
            raw.mnemonic == ZYDIS_MNEMONIC_SBB) &&
           operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == operands[1].reg.value;
}

Effects x86_effects(Bytes code, u64 address) {
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(x86_decoder(), code.data(), code.size(), &raw, operands)) ||
        raw.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return {.writes = ~u64{0}, .stores = true};
    Effects effects{.is_locked = (raw.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0};
    for (const ZydisDecodedOperand& operand : std::span(operands, raw.operand_count)) {
        const bool written = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
            if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0)
                effects.reads |= x86_bit(operand.reg.value);
            if (written)
                effects.writes |= x86_bit(operand.reg.value);
        } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
            effects.reads |= x86_bit(operand.mem.base) | x86_bit(operand.mem.index);
            effects.stores |= written && operand.visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN;
            effects.is_indexed =
                operand.mem.base == ZYDIS_REGISTER_NONE && operand.mem.index != ZYDIS_REGISTER_NONE;
            if (written && operand.mem.index == ZYDIS_REGISTER_NONE &&
                x86_bit(operand.mem.base) != 0) {
                effects.store_base = std::countr_zero(x86_bit(operand.mem.base));
                effects.store_size = operand.size / 8;
            }
            effects.uses_stack = operand.mem.base == ZYDIS_REGISTER_RSP;
            effects.refers_to = static_cast<u64>(operand.mem.disp.value) +
                                (operand.mem.base == ZYDIS_REGISTER_RIP ? address + raw.length : 0);
        }
    }
    if (ignores_its_input(raw, operands))
        effects.reads = 0;
    return effects;
}

// Null unless it is a general register, or the low part of one.
Expr x86_register(ZydisRegister part) {
    const bool is_high_byte = part >= ZYDIS_REGISTER_AH && part <= ZYDIS_REGISTER_BH;
    return x86_bit(part) != 0 && !is_high_byte
               ? expr::reg(static_cast<u32>(std::countr_zero(x86_bit(part))))
               : nullptr;
}

Expr x86_address(const ZydisDecodedInstruction& raw, const ZydisDecodedOperandMem& memory) {
    const Expr base = x86_register(memory.base);
    const Expr index =
        memory.index != ZYDIS_REGISTER_NONE ? x86_register(memory.index) : expr::constant(0);
    if (!base || !index || raw.address_width != 64 || memory.segment == ZYDIS_REGISTER_FS ||
        memory.segment == ZYDIS_REGISTER_GS)
        return nullptr;
    return expr::plus(expr::binary(Op::Add, base, expr::binary(Op::Multiply, index, memory.scale)),
                      static_cast<u64>(memory.disp.value));
}

Expr x86_moved_value(Bytes code, Space space) {
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(x86_decoder(), code.data(), code.size(), &raw, operands)))
        return nullptr;
    const bool is_signed =
        raw.mnemonic == ZYDIS_MNEMONIC_MOVSX || raw.mnemonic == ZYDIS_MNEMONIC_MOVSXD;
    const bool is_address = raw.mnemonic == ZYDIS_MNEMONIC_LEA;
    const auto& [to, from] = std::tie(operands[0], operands[1]);
    // A write of fewer than 32 bits keeps the rest of the register.
    if ((!is_signed && !is_address && raw.mnemonic != ZYDIS_MNEMONIC_MOV &&
         raw.mnemonic != ZYDIS_MNEMONIC_MOVZX) ||
        to.type != ZYDIS_OPERAND_TYPE_REGISTER || to.size < 32)
        return nullptr;
    if (from.type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return expr::extend(expr::constant(from.imm.value.u), to.size, false);
    Expr value = from.type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_register(from.reg.value)
                                                          : x86_address(raw, from.mem);
    if (value && !is_address)
        value = expr::extend(from.type == ZYDIS_OPERAND_TYPE_MEMORY
                                 ? expr::load(value, from.size / 8U, space)
                                 : value,
                             from.size, is_signed);
    return value ? expr::extend(value, to.size, false) : nullptr;
}

// The encodings of "Branches, Exception Generating and System instructions" in Arm's manual.
std::optional<Instruction> decode_arm64(Bytes code, u64 address) {
    if (code.size() < 4)
        return std::nullopt;
    const auto word = Reader(code, "code").read<u32>();
    const auto with = [&](Kind kind, u32 shift = 0, u32 bits = 0) {
        const u64 target = bits == 0 ? 0 : address + (extend_bits(word >> shift, bits, true) * 4);
        return Instruction{address, target, 4, kind};
    };
    if ((word & 0x7c000000) == 0x14000000)
        return with(word >> 31 != 0 ? Kind::Call : Kind::Jump, 0, 26);
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
        return with(Kind::Branch, 5, 19);
    if ((word & 0x7e000000) == 0x36000000)
        return with(Kind::Branch, 5, 14);
    if ((word & 0xfe000000) == 0xd6000000) {
        constexpr Kind by_opcode[] = {Kind::IndirectJump, Kind::Call, Kind::Return, Kind::Trap};
        return with(by_opcode[std::min(word >> 21 & 7, 3U)]);
    }
    const bool is_nop_or_bti = word == 0xd503201f || (word & 0xffffff3f) == 0xd503241f;
    return with(is_nop_or_bti ? Kind::Padding : Kind::Plain);
}

} // namespace

std::optional<Instruction> decode(const Arch& arch, Bytes code, u64 address) {
    return &arch == &x86_64() ? decode_x86(code, address) : decode_arm64(code, address);
}

Effects effects_of(const Arch& arch, Bytes code, u64 address) {
    if (&arch == &x86_64())
        return x86_effects(code, address);
    // Operands are not decoded for arm64, so nothing that depends on them can be proved.
    const auto decoded = decode_arm64(code, address);
    return {.writes = decoded && decoded->kind == Kind::Padding ? 0 : ~u64{0}};
}

Expr moved_value(const Arch& arch, Bytes code, Space space) {
    return &arch == &x86_64() ? x86_moved_value(code, space) : nullptr;
}

} // namespace probec
