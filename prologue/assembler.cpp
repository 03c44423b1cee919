#include "prologue/assembler.h"

#include "common/base/error.h"

#include <fmt/core.h>

#include <limits>

namespace probec {
namespace {

int size_code(u64 size) {
    switch (size) {
    case 1: return BPF_B;
    case 2: return BPF_H;
    case 4: return BPF_W;
    default: return BPF_DW;
    }
}

} // namespace

const char* name_of(Routine routine) {
    switch (routine) {
    case Routine::Admit: return "probec_admit";
    case Routine::Sample: return "probec_sample";
    case Routine::Claim: return "probec_claim";
    case Routine::Save: return "probec_save";
    case Routine::Restore: return "probec_restore";
    case Routine::Record: return "probec_record";
    case Routine::Announce: return "probec_announce";
    case Routine::Discard: return "probec_discard";
    case Routine::Keep: return "probec_keep";
    case Routine::Recall: return "probec_recall";
    case Routine::Section: return "probec_section";
    case Routine::ThreadPointer: return "probec_thread_pointer";
    case Routine::Mark: return "probec_mark";
    case Routine::Await: return "probec_await";
    case Routine::Hold: return "probec_hold";
    case Routine::Release: return "probec_release";
    case Routine::Undecided: return "probec_undecided";
    case Routine::Tally: return "probec_tally";
    case Routine::Path: return "probec_path";
    case Routine::Tame: return "probec_tame";
    case Routine::Ftrace: return "probec_ftrace";
    case Routine::Handler: break;
    }
    return "handler";
}

std::string fingerprint(const Code& code) {
    std::string print(reinterpret_cast<const char*>(code.instructions.data()),
                      code.instructions.size() * sizeof(bpf_insn));
    for (const Code::Call& call : code.calls)
        print += name_of(call.routine);
    for (const Code::AddressLoad& load : code.addresses)
        print += fmt::format("|{}:{}", load.at, load.address.base);
    return print;
}

bpf_insn instruction(int opcode, Reg destination, Reg source, i64 offset, i64 immediate) {
    bpf_insn made{};
    made.code = static_cast<u8>(opcode);
    made.dst_reg = destination & 0xfU;
    made.src_reg = source & 0xfU;
    made.off = static_cast<i16>(offset);
    made.imm = static_cast<i32>(immediate);
    return made;
}

void set_wide_immediate(bpf_insn* pair, u64 value) {
    pair[0].imm = static_cast<i32>(value);
    pair[1].imm = static_cast<i32>(value >> 32);
}

bool fits_immediate(u64 value) {
    return extend_bits(value, 32, true) == value;
}

void Assembler::emit(int opcode, Reg destination, Reg source, i64 offset, i64 immediate) {
    code_.instructions.push_back(instruction(opcode, destination, source, offset, immediate));
}

void Assembler::load_wide(Reg to, u64 value) {
    emit(load_wide_opcode, to, R0, 0, 0);
    emit(0, R0, R0, 0, 0);
    set_wide_immediate(&code_.instructions[code_.instructions.size() - 2], value);
}

void Assembler::move(Reg to, Reg from) {
    compute(BPF_MOV, to, from);
}

void Assembler::set(Reg to, u64 value) {
    if (fits_immediate(value))
        compute(BPF_MOV, to, static_cast<i64>(value));
    else
        load_wide(to, value);
}

void Assembler::set(Reg to, const RelativeAddress& address) {
    if (!slide_)
        code_.addresses.push_back({code_.instructions.size(), address});
    load_wide(to, address.offset);
    if (slide_)
        compute(BPF_ADD, to, *slide_);
}

void Assembler::point(Reg to, Reg base, i64 offset) {
    move(to, base);
    if (offset != 0)
        compute(BPF_ADD, to, offset);
}

void Assembler::compute(int operation, Reg to, Reg operand) {
    emit(BPF_ALU64 | operation | BPF_X, to, operand, 0, 0);
}

void Assembler::compute(int operation, Reg to, i64 immediate) {
    emit(BPF_ALU64 | operation | BPF_K, to, R0, 0, immediate);
}

void Assembler::extend(Reg value, u64 bits, bool is_signed) {
    if (bits >= 64)
        return;
    if (!is_signed && bits == 32) {
        emit(BPF_ALU | BPF_MOV | BPF_X, value, value, 0, 0);
    } else if (!is_signed && bits < 32) {
        compute(BPF_AND, value, (i64{1} << bits) - 1);
    } else {
        compute(BPF_LSH, value, static_cast<i64>(64 - bits));
        compute(is_signed ? BPF_ARSH : BPF_RSH, value, static_cast<i64>(64 - bits));
    }
}

void Assembler::forget_type(Reg value) {
    emit(BPF_ALU | BPF_END | BPF_TO_LE, value, R0, 0, 64);
}

void Assembler::load(Reg to, Reg base, i64 offset, u64 size) {
    emit(BPF_LDX | BPF_MEM | size_code(size), to, base, offset, 0);
}

void Assembler::store(Reg base, i64 offset, Reg value, u64 size) {
    emit(BPF_STX | BPF_MEM | size_code(size), base, value, offset, 0);
}

void Assembler::clear(Reg base, i64 offset) {
    emit(BPF_ST | BPF_MEM | BPF_DW, base, R0, offset, 0);
}

void Assembler::exchange(Reg base, i64 offset, Reg value) {
    emit(BPF_STX | BPF_ATOMIC | BPF_DW, base, value, offset, BPF_XCHG);
}

void Assembler::call(bpf_func_id helper) {
    emit(call_opcode, R0, R0, 0, helper);
}

void Assembler::call(Routine routine) {
    code_.calls.push_back({code_.instructions.size(), routine});
    emit(call_opcode, R0, static_cast<Reg>(BPF_PSEUDO_CALL), 0, 0);
}

void Assembler::exit() {
    emit(exit_opcode, R0, R0, 0, 0);
}

Assembler::Jump Assembler::call_ahead() {
    emit(call_opcode, R0, static_cast<Reg>(BPF_PSEUDO_CALL), 0, 0);
    return {code_.instructions.size() - 1};
}

void Assembler::begin_function(Jump call) {
    code_.fetch_at = code_.instructions.size();
    code_.instructions[call.at].imm = static_cast<i32>(code_.fetch_at - call.at - 1);
}

Assembler::Jump Assembler::jump() {
    return jump_if(BPF_JA, R0, i64{0});
}

Assembler::Jump Assembler::jump_if(int comparison, Reg left, Reg right) {
    emit(BPF_JMP | comparison | BPF_X, left, right, 0, 0);
    return {code_.instructions.size() - 1};
}

Assembler::Jump Assembler::jump_if(int comparison, Reg left, i64 immediate) {
    emit(BPF_JMP | comparison | BPF_K, left, R0, 0, immediate);
    return {code_.instructions.size() - 1};
}

void Assembler::land(Jump jump) {
    const size_t distance = code_.instructions.size() - jump.at - 1;
    if (distance > size_t{std::numeric_limits<i16>::max()})
        fail("the arguments need a longer prologue than BPF can jump over",
             "split them over two sections");
    code_.instructions[jump.at].off = static_cast<i16>(distance);
}

i64 Assembler::allocate(u64 size) {
    u64& used = code_.fetch_at != 0 ? code_.fetch_stack_size : code_.stack_size;
    used += round_up(size, 8);
    return -static_cast<i64>(used);
}

} // namespace probec
