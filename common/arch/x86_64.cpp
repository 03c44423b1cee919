// x86-64, with the System V calling convention.
//
// Zydis decodes it. Capstone would serve arm64 too, but Debian 12's (4.0) does not report about one
// store in 160 of a kernel as a write, and a missed store would make a wrong value look right.
// LLVM's decoder would make every command load LLVM.
#include "common/arch/arch.h"
#include "common/arch/x86_64_values.h"

#include <algorithm>
#include <bit>
#include <elf.h>

namespace probec {
namespace {

using namespace x86;
using Kind = Instruction::Kind;

Kind kind_of(const ZydisDecodedInstruction& raw) {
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

std::optional<Instruction> decode(Bytes code, u64 address) {
    ZydisDecodedInstruction raw;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(decoder(), nullptr, code.data(), code.size(), &raw)))
        return std::nullopt;
    Instruction decoded{address, 0, raw.length, kind_of(raw)};
    if (raw.raw.imm[0].is_relative != 0)
        decoded.target = decoded.end() + raw.raw.imm[0].value.u;
    return decoded;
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

// The register of an address that is a register plus a constant.
std::optional<u32> sole_base_of(const ZydisDecodedOperandMem& memory) {
    return memory.index == ZYDIS_REGISTER_NONE && bit_of(memory.base) != 0
               ? std::optional<u32>(std::countr_zero(bit_of(memory.base)))
               : std::nullopt;
}

void add_memory_operand(Effects& effects, const ZydisDecodedOperand& operand, u64 next_address) {
    const bool written = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    effects.reads |= bit_of(operand.mem.base) | bit_of(operand.mem.index);
    const bool is_push = operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                         operand.mem.base == ZYDIS_REGISTER_RSP;
    effects.stores |= written && !is_push;
    effects.is_indexed =
        operand.mem.base == ZYDIS_REGISTER_NONE && operand.mem.index != ZYDIS_REGISTER_NONE;
    const auto base = sole_base_of(operand.mem);
    if (written && base && !effects.is_repeated)
        effects.store_base = base;
    if (written)
        effects.store_size = operand.size / 8;
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0 && !effects.is_repeated) {
        effects.load_base = base;
        effects.load_size = operand.size / 8;
    }
    effects.uses_stack = operand.mem.base == ZYDIS_REGISTER_RSP;
    effects.refers_to = static_cast<u64>(operand.mem.disp.value) +
                        (operand.mem.base == ZYDIS_REGISTER_RIP ? next_address : 0);
}

Effects effects_of(Bytes code, u64 address) {
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(decoder(), code.data(), code.size(), &raw, operands)) ||
        raw.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return {.writes = ~u64{0}, .stores = true};
    Effects effects{.is_locked = (raw.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0,
                    .is_repeated = (raw.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
                                                      ZYDIS_ATTRIB_HAS_REPNE)) != 0};
    for (const ZydisDecodedOperand& operand : std::span(operands, raw.operand_count)) {
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
            if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0)
                effects.reads |= bit_of(operand.reg.value);
            if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0)
                effects.writes |= ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_FLAGS
                                      ? u64{1} << flags_register
                                      : bit_of(operand.reg.value);
        } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
            add_memory_operand(effects, operand, address + raw.length);
        }
    }
    effects.is_wide_product =
        raw.operand_width > 8 && raw.operand_count_visible == 1 &&
        (raw.mnemonic == ZYDIS_MNEMONIC_MUL || raw.mnemonic == ZYDIS_MNEMONIC_IMUL);
    effects.stores_vector =
        effects.stores &&
        std::ranges::any_of(
            std::span(operands, raw.operand_count), [](const ZydisDecodedOperand& operand) {
                const ZydisRegisterClass kind = operand.type == ZYDIS_OPERAND_TYPE_REGISTER
                                                    ? ZydisRegisterGetClass(operand.reg.value)
                                                    : ZYDIS_REGCLASS_INVALID;
                return kind >= ZYDIS_REGCLASS_MMX && kind <= ZYDIS_REGCLASS_ZMM;
            });
    if (ignores_its_input(raw, operands))
        effects.reads = 0;
    return effects;
}

// The two opcodes of a jump, 0xe9 and 0xeb, differ in one bit.
Expr is_jump_at(Expr address) {
    return expr::binary(
        Op::Equal, expr::binary(Op::Or, expr::load(std::move(address), 1, Space::Kernel), 2), 0xeb);
}

bool may_begin_displacement(Bytes code, size_t at) {
    const u8 opcode = code[at - 1];
    const bool is_call_or_jump =
        opcode == 0xe8 || opcode == 0xe9 || (opcode >> 4 == 8 && at > 1 && code[at - 2] == 0x0f);
    return is_call_or_jump || (opcode & 0xc7) == 0x05; // a ModRM byte for a %rip-relative operand
}

bool needs_memory(const ValueShape& value) {
    return value.size > 16 || value.misaligned;
}

Passing pass(const ValueShape& value, FreeRegisters& free) {
    // Compilers have disagreed about 16-byte alignment on the stack.
    if (value.alignment > 8 && (value.size > 16 || free.integers.size() < 2))
        return {};
    const size_t words = (value.size + 7) / 8;
    const auto integers = static_cast<size_t>(std::ranges::count(value.word_has_integer, true));
    if (needs_memory(value) || integers > free.integers.size() || words - integers > free.floats)
        return {Passing::Kind::Stack};
    Passing passing{Passing::Kind::Registers};
    free.floats -= words - integers;
    for (size_t word = 0; word < words; word++)
        passing.words.push_back(value.word_has_integer[word] ? std::optional(free.take())
                                                             : std::nullopt);
    return passing;
}

} // namespace

const Arch& x86_64() {
    static const Arch arch{
        .name = "x86-64",
        .gnu_name = "x86_64",
        .debian_name = "amd64",
        .elf_machine = EM_X86_64,
        .relocations = {{R_X86_64_32, 4},
                        {R_X86_64_64, 8},
                        {R_X86_64_32S, 4},
                        {R_X86_64_PC32, 4, true},
                        {R_X86_64_PLT32, 4, true},
                        {R_X86_64_PC64, 8, true}},
        .got_relocation = R_X86_64_GLOB_DAT,
        .plt_relocation = R_X86_64_JUMP_SLOT,
        .ifunc_relocation = R_X86_64_IRELATIVE,
        .tls_offset_relocation = R_X86_64_TPOFF64,
        .tls_module_relocation = R_X86_64_DTPMOD64,
        .registers = {{0, "ax", "rax", 80},
                      {1, "dx", "rdx", 96},
                      {2, "cx", "rcx", 88},
                      {3, "bx", "rbx", 40},
                      {4, "si", "rsi", 104},
                      {5, "di", "rdi", 112},
                      {6, "bp", "rbp", 32},
                      {7, "sp", "rsp", 152},
                      {8, "r8", "", 72},
                      {9, "r9", "", 64},
                      {10, "r10", "", 56},
                      {11, "r11", "", 48},
                      {12, "r12", "", 24},
                      {13, "r13", "", 16},
                      {14, "r14", "", 8},
                      {15, "r15", "", 0},
                      {16, "ip", "rip", 128},
                      {flags_register, "flags", "rflags", 144}},
        .stack_pointer = stack_register,
        .frame_pointer = 6,
        .program_counter = 16,
        .upper_product_register = 1,
        .return_address = 16,
        .goroutine = 14,
        .argument_registers = {5, 4, 1, 2, 8, 9},
        .result_registers = {0, 1},
        .preserved_registers = {3, 6, 12, 13, 14, 15},
        .pushed_by_call = 8,
        .is_char_signed = true,
        .convention = {pass, needs_memory, true},
        .code = {decode, effects_of, assignments, branch_condition, is_jump_at,
                 may_begin_displacement, 5, semantics, flags_after, flags_register},
        .kernel = {.name = "x86",
                   .syscall_prefix = "__x64_sys_",
                   .syscall_registers = "di si dx r10 r8 r9",
                   .compat_syscall_registers = "bx cx dx si di bp",
                   .compat_flags_member = "status",
                   .compat_flag = 0x2,  // TS_COMPAT
                   .kprobe_pc_skew = 1, // the int3
                   .can_probe_fixups = true,
                   .return_thunk = "__x86_return_thunk",
                   .has_ftrace_call_at_entry = true,
                   .hardware_breakpoints = 4,
                   .page_size = 4096,
                   .oldest_version = 0x050f00, // for attach cookies
                   .thread_pointer_member = "fsbase",
                   .kprobe_jump_bytes = 5},
    };
    return arch;
}

} // namespace probec
