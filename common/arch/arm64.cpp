// arm64, with the AAPCS64 calling convention.
#include "common/arch/arch.h"
#include "common/base/reader.h"

#include <algorithm>
#include <elf.h>

namespace probec {
namespace {

using Kind = Instruction::Kind;

// The encodings of "Branches, Exception Generating and System instructions" in Arm's manual.
std::optional<Instruction> decode(Bytes code, u64 address) {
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

// Operands are not decoded, so nothing that depends on them can be proved.
Effects effects_of(Bytes code, u64 address) {
    const auto decoded = decode(code, address);
    return {.writes = decoded && decoded->kind == Kind::Padding ? 0 : ~u64{0}};
}

// Only cbz, cbnz, tbz and tbnz, which test a register.
Expr branch_condition(Bytes code) {
    const auto word = Reader(code, "code").read<u32>();
    const u32 number = word & 31;
    if ((word & 0x7c000000) != 0x34000000 || number == 31)
        return nullptr;
    const u64 bit = (word >> 31 << 5) | (word >> 19 & 31);
    const Expr tested = (word >> 25 & 1) != 0
                            ? expr::binary(Op::And, expr::reg(number), u64{1} << bit)
                            : expr::extend(expr::reg(number), word >> 31 != 0 ? 64 : 32, false);
    return expr::binary((word >> 24 & 1) != 0 ? Op::NotEqual : Op::Equal, tested, 0);
}

Expr is_jump_at(Expr address) {
    return expr::binary(
        Op::Equal,
        expr::binary(Op::ShiftRight, expr::load(std::move(address), 4, Space::Kernel), 26), 5);
}

u32 encode_branch(u32 instruction, u64 distance) {
    return (instruction & 0xfc000000) | static_cast<u32>(distance >> 2 & 0x3ffffff);
}

// A homogeneous floating-point aggregate. A union's members overlap, so its size counts them.
bool only_floats(const ValueShape& value) {
    return value.others == 0 && value.floats != 0 && value.float_size <= 8 &&
           value.size <= 4 * value.float_size;
}

bool needs_memory(const ValueShape& value) {
    return value.size > 16 && !only_floats(value);
}

Passing pass(const ValueShape& value, FreeRegisters& free) {
    // Compilers have disagreed about 16-byte alignment, in registers and on the stack.
    if (value.alignment > 8)
        return {};
    if (only_floats(value)) {
        const size_t needed = value.size / value.float_size;
        const bool fits = needed <= free.floats;
        free.floats = fits ? free.floats - needed : 0;
        return {fits ? Passing::Kind::FloatRegisters : Passing::Kind::Stack};
    }
    Passing passing{Passing::Kind::Registers, {}, needs_memory(value)};
    const size_t words = passing.by_reference ? 1 : (value.size + 7) / 8;
    if (words > free.integers.size()) {
        free.integers = {};
        passing.kind = Passing::Kind::Stack;
    }
    while (passing.kind == Passing::Kind::Registers && passing.words.size() < words)
        passing.words.emplace_back(free.take());
    return passing;
}

std::vector<Register> registers() {
    std::vector<Register> all{
        {29, "x29", "fp", 232}, {30, "x30", "lr", 240}, {31, "sp", "", 248}, {32, "pc", "", 256}};
    for (u32 n = 0; n < 29; n++)
        all.push_back({n, 'x' + std::to_string(n), "", static_cast<i16>(n * 8)});
    return all;
}

} // namespace

const Arch& arm64() {
    static const Arch arch{
        .name = "arm64",
        .gnu_name = "aarch64",
        .debian_name = "arm64",
        .elf_machine = EM_AARCH64,
        .relocations = {{R_AARCH64_ABS32, 4},
                        {R_AARCH64_ABS64, 8},
                        {R_AARCH64_PREL32, 4, true},
                        {R_AARCH64_PREL64, 8, true},
                        {R_AARCH64_CALL26, 4, true, encode_branch},
                        {R_AARCH64_JUMP26, 4, true, encode_branch}},
        .got_relocation = R_AARCH64_GLOB_DAT,
        .plt_relocation = R_AARCH64_JUMP_SLOT,
        .ifunc_relocation = R_AARCH64_IRELATIVE,
        .registers = registers(),
        .stack_pointer = 31,
        .program_counter = 32,
        .return_address = 30,
        .goroutine = 28,
        .argument_registers = {0, 1, 2, 3, 4, 5, 6, 7},
        .result_registers = {0, 1},
        .preserved_registers = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29},
        .return_address_bits = 48,
        .convention = {pass, needs_memory, false},
        .code = {decode, effects_of, [](Bytes, Space) { return std::vector<Assignment>(); },
                 branch_condition, is_jump_at, nullptr, 4},
        .kernel = {.name = "arm64",
                   .syscall_prefix = "__arm64_sys_",
                   .syscall_registers = "x0 x1 x2 x3 x4 x5",
                   .compat_syscall_registers = "x0 x1 x2 x3 x4 x5",
                   .compat_flags_member = "flags",
                   .compat_flag = 1U << 22, // TIF_32BIT
                   .has_preempt_count_in_task = true,
                   .blacklisted_areas = {"irqentry", "idmap", "hyp"}},
    };
    return arch;
}

} // namespace probec
