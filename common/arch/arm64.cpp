// arm64, with the AAPCS64 calling convention.
#include "common/arch/arch.h"
#include "common/arch/arm64_values.h"
#include "common/base/reader.h"

#include <algorithm>
#include <elf.h>

namespace probec {
namespace {

using namespace a64;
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

// What arch/arm64/kernel/probes/decode-insn.c refuses. An exception between an exclusive load and
// its store makes the store fail, so a uprobe there, which the kernel allows, would loop for ever.
bool can_step(Bytes code, bool confuses_ordered_loads) {
    constexpr size_t longest_sequence = 32;
    const auto word_before = [&](size_t count) {
        return Reader(code.last((count + 1) * 4), "code").read<u32>();
    };
    const auto is_exclusive = [](u32 word) { return (word & 0x3f800000) == 0x08000000; };
    const u32 word = word_before(0);
    const bool is_hint = (word & 0xfffff01f) == 0xd503201f;
    const u32 hint = word >> 5 & 0x7f;
    const bool is_harmless_hint =
        hint == 0 || (hint >= 7 && hint <= 14) || (hint >= 24 && hint <= 38);
    const bool is_plain_jump = (word & 0xff9ffc1f) == 0xd61f0000;
    if (is_exclusive(word) || (is_hint && !is_harmless_hint) || word >> 24 == 0xd4 ||
        (word >> 25 == 0x6b && !is_plain_jump) || (word & 0xfff00000) == 0xd5100000 || // msr
        (word & 0xfff8f01f) == 0xd500401f || (word & 0xffffffe0) == 0xd53b4220) // msr, mrs daif
        return false;
    const auto follows_a_load = [&](const auto& is_of_kind) {
        for (size_t back = 1; back <= longest_sequence && (back + 1) * 4 <= code.size(); back++)
            if (const u32 earlier = word_before(back); is_of_kind(earlier))
                return (earlier >> 22 & 1) != 0;
        return false;
    };
    const auto is_exclusive_or_ordered = [](u32 one) { return (one & 0x3f000000) == 0x08000000; };
    return !follows_a_load(is_exclusive) &&
           !(confuses_ordered_loads && follows_a_load(is_exclusive_or_ordered));
}

Expr is_jump_at(Expr address) {
    return expr::binary(
        Op::Equal,
        expr::binary(Op::ShiftRight, expr::load(std::move(address), 4, Space::Kernel), 26), 5);
}

u32 encode_branch(u32 instruction, u64 distance) {
    return (instruction & 0xfc000000) | static_cast<u32>(distance >> 2 & 0x3ffffff);
}

// adrp gets the distance in pages. `distance` is from the instruction's own page.
u32 encode_page(u32 instruction, u64 distance) {
    return (instruction & 0x9f00001f) | static_cast<u32>((distance >> 12 & 3) << 29) |
           static_cast<u32>((distance >> 14 & 0x7ffff) << 5);
}

u32 encode_page_offset(u32 instruction, u64 address) {
    return (instruction & 0xffc003ff) | static_cast<u32>((address & 0xfff) << 10);
}

u32 encode_short_branch(u32 instruction, u64 distance) {
    return (instruction & 0xff00001f) | static_cast<u32>((distance >> 2 & 0x7ffff) << 5);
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
    std::vector<Register> all{{29, "x29", "fp", 232},
                              {30, "x30", "lr", 240},
                              {31, "sp", "", 248},
                              {32, "pc", "", 256},
                              {flags_register, "pstate", "flags", 264}};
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
                        {R_AARCH64_JUMP26, 4, true, encode_branch},
                        {R_AARCH64_CONDBR19, 4, true, encode_short_branch},
                        {R_AARCH64_ADR_PREL_PG_HI21, 4, true, encode_page, 4096},
                        {R_AARCH64_ADD_ABS_LO12_NC, 4, false, encode_page_offset}},
        .got_relocation = R_AARCH64_GLOB_DAT,
        .plt_relocation = R_AARCH64_JUMP_SLOT,
        .ifunc_relocation = R_AARCH64_IRELATIVE,
        .registers = registers(),
        .stack_pointer = stack_register,
        .frame_pointer = 29,
        .program_counter = 32,
        .return_address = link_register,
        .goroutine = 28,
        .argument_registers = {0, 1, 2, 3, 4, 5, 6, 7},
        .result_registers = {0, 1},
        .preserved_registers = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29},
        .return_address_bits = 48,
        .convention = {pass, needs_memory, false},
        .code = {decode, effects_of, assignments, branch_condition, is_jump_at, nullptr, 4,
                 semantics, flags_after, flags_register, can_step},
        .kernel = {.name = "arm64",
                   .syscall_prefix = "__arm64_sys_",
                   .syscall_registers = "x0 x1 x2 x3 x4 x5",
                   .compat_syscall_registers = "x0 x1 x2 x3 x4 x5",
                   .compat_flags_member = "flags",
                   .compat_flag = 1U << 22, // TIF_32BIT
                   .has_preempt_count_in_task = true,
                   .blacklisted_areas = {"irqentry", "idmap", "hyp"},
                   .oldest_version = 0x051200, // for the JIT's atomic exchange
                   .head_bytes = 0x10000,
                   .nops_before_entry = 8,
                   .patches_jumps = true,
                   .kernel_address_bit = 55},
    };
    return arch;
}

} // namespace probec
