#include "support/interpreter.h"

#include "common/arch/arch.h"
#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace probec::testing {
namespace {

// One flat memory, whose addresses are its indexes.
constexpr u64 context_at = 0x100;
constexpr u64 stack_top = 0x600;
constexpr u64 stack_bytes = 512;

constexpr u64 scratch_at = 0x700;

u64 calculate(int operation, u64 a, u64 b) {
    switch (operation) {
    case BPF_MOV: return b;
    case BPF_ADD: return a + b;
    case BPF_SUB: return a - b;
    case BPF_MUL: return a * b;
    case BPF_DIV: return b != 0 ? a / b : 0;
    case BPF_MOD: return b != 0 ? a % b : a;
    case BPF_AND: return a & b;
    case BPF_OR: return a | b;
    case BPF_XOR: return a ^ b;
    case BPF_LSH: return a << (b & 63);
    case BPF_RSH: return a >> (b & 63);
    case BPF_ARSH: return static_cast<u64>(static_cast<i64>(a) >> (b & 63));
    default: throw std::logic_error("unknown operation");
    }
}

bool holds(int comparison, u64 a, u64 b) {
    switch (comparison) {
    case BPF_JEQ: return a == b;
    case BPF_JNE: return a != b;
    case BPF_JLT: return a < b;
    case BPF_JSGE: return static_cast<i64>(a) >= static_cast<i64>(b);
    case BPF_JSLT: return static_cast<i64>(a) < static_cast<i64>(b);
    default: throw std::logic_error("unknown comparison");
    }
}

class Machine {
public:
    Machine(const Code& code, const Arch& arch, const World& world, u64 handler_result)
        : code_(code), world_(world), handler_result_(handler_result) {
        for (const Register& one : arch.registers)
            store(context_at + static_cast<u64>(one.offset), 8, world.reg(one.number));
        registers_[R1] = context_at;
        registers_[FramePointer] = stack_top;
    }

    Outcome run() {
        run_from(0);
        return outcome_;
    }

private:
    void run_from(size_t at) {
        for (; code_.instructions.at(at).code != exit_opcode; at++)
            at += step(at);
    }

    u64 call_function(size_t at) {
        const auto callers = registers_;
        std::fill(&registers_[R6], &registers_[FramePointer], std::nullopt);
        registers_[FramePointer] = stack_top - code_.stack_size;
        run_from(at);
        const u64 result = get(R0);
        registers_ = callers;
        return result;
    }

    [[nodiscard]] u64 get(size_t number) const {
        const auto& value = registers_.at(number);
        if (!value)
            throw std::logic_error("read of a register that is not set");
        return *value;
    }

    u8* bytes(u64 address, u64 size) {
        const u64 depth = code_.stack_size + code_.fetch_stack_size;
        const bool on_stack =
            address >= stack_top - std::min(depth, stack_bytes) && address + size <= stack_top;
        const bool in_context = address >= context_at && address + size <= context_at + 0x110;
        if (!on_stack && !in_context &&
            (address < scratch_at - 8 || address + size > memory_.size()))
            throw std::logic_error("access outside the program's memory");
        return &memory_[address];
    }

    void store(u64 address, u64 size, u64 value) {
        std::memcpy(bytes(address, size), &value, size);
    }

    u64 probe_read(Space space) {
        u8* target = bytes(get(R1), get(R2));
        outcome_.reads++;
        for (u64 i = 0; i < get(R2); i++) {
            const auto byte = world_.load(get(R3) + i, 1, space);
            if (!byte) {
                std::memset(target, 0, get(R2));
                return static_cast<u64>(-14);
            }
            target[i] = static_cast<u8>(*byte);
        }
        return 0;
    }

    u64 call(const bpf_insn& insn, size_t at) {
        if (insn.src_reg == 0 && insn.imm == BPF_FUNC_get_smp_processor_id)
            return world_.cpu;
        if (insn.src_reg == 0)
            return probe_read(insn.imm == BPF_FUNC_probe_read_user ? Space::User : Space::Kernel);
        if (insn.imm != 0)
            return call_function(at + 1 + static_cast<size_t>(insn.imm));
        switch (std::ranges::find(code_.calls, at, &Code::Call::at)->routine) {
        case Routine::Admit: outcome_.task_filters++; return 1;
        case Routine::Claim: return scratch_at;
        case Routine::Undecided: outcome_.undecided++; return 0;
        case Routine::Handler:
            outcome_.handler_arguments = {get(R1), get(R2), get(R3), get(R4), get(R5)};
            return handler_result_;
        case Routine::Record:
            outcome_.recorded.emplace(bytes(get(R2), get(R3)), bytes(get(R2), get(R3)) + get(R3));
            return 0;
        default: return 1;
        }
    }

    // Gives the number of instructions to skip.
    size_t step(size_t at) {
        const bpf_insn& insn = code_.instructions[at];
        const auto immediate = static_cast<u64>(i64{insn.imm});
        const auto offset = static_cast<u64>(i64{insn.off});
        const auto operand = [&] {
            return BPF_SRC(insn.code) == BPF_X ? get(insn.src_reg) : immediate;
        };
        const u64 size = std::array<u64, 4>{4, 2, 1, 8}[BPF_SIZE(insn.code) >> 3];
        auto& destination = registers_.at(insn.dst_reg);
        u64 loaded = 0;
        switch (BPF_CLASS(insn.code)) {
        case BPF_LD:
            destination = static_cast<u32>(insn.imm) |
                          u64{static_cast<u32>(code_.instructions.at(at + 1).imm)} << 32;
            return 1;
        case BPF_LDX:
            if ((get(insn.src_reg) + offset) % size != 0)
                throw std::logic_error("misaligned load");
            std::memcpy(&loaded, bytes(get(insn.src_reg) + offset, size), size);
            destination = loaded;
            return 0;
        case BPF_ST: store(get(insn.dst_reg) + offset, size, immediate); return 0;
        case BPF_STX: store(get(insn.dst_reg) + offset, size, get(insn.src_reg)); return 0;
        case BPF_ALU:
            if (BPF_OP(insn.code) != BPF_END) // to little-endian, which changes nothing
                destination = static_cast<u32>(operand());
            return 0;
        case BPF_ALU64:
            destination = calculate(
                BPF_OP(insn.code), BPF_OP(insn.code) == BPF_MOV ? 0 : get(insn.dst_reg), operand());
            return 0;
        default: break;
        }
        if (insn.code != call_opcode)
            return BPF_OP(insn.code) == BPF_JA ||
                           holds(BPF_OP(insn.code), get(insn.dst_reg), operand())
                       ? offset
                       : 0;
        registers_[R0] = call(insn, at);
        std::fill(&registers_[R1], &registers_[R6], std::nullopt);
        return 0;
    }

    const Code& code_;
    const World& world_;
    u64 handler_result_;
    std::vector<u8> memory_ = std::vector<u8>(0x10000, 0xaa);
    std::array<std::optional<u64>, 11> registers_;
    Outcome outcome_;
};

} // namespace

Outcome interpret(const Code& code, const Arch& arch, const World& world, u64 handler_result) {
    return Machine(code, arch, world, handler_result).run();
}

} // namespace probec::testing
