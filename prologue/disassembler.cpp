#include "prologue/prologue.h"

#include <fmt/core.h>

#include <map>

namespace probec {
namespace {

std::string helper_name(i32 helper) {
    switch (helper) {
    case BPF_FUNC_probe_read_kernel: return "bpf_probe_read_kernel";
    case BPF_FUNC_probe_read_user: return "bpf_probe_read_user";
    case BPF_FUNC_probe_read_kernel_str: return "bpf_probe_read_kernel_str";
    case BPF_FUNC_probe_read_user_str: return "bpf_probe_read_user_str";
    case BPF_FUNC_get_smp_processor_id: return "bpf_get_smp_processor_id";
    case BPF_FUNC_get_current_comm: return "bpf_get_current_comm";
    case BPF_FUNC_get_current_task: return "bpf_get_current_task";
    case BPF_FUNC_ktime_get_ns: return "bpf_ktime_get_ns";
    default: return std::to_string(helper);
    }
}

std::string memory_text(const bpf_insn& insn, int base) {
    constexpr int bits[] = {32, 16, 8, 64};
    return fmt::format("*(u{} *)(r{} {:+})", bits[BPF_SIZE(insn.code) >> 3], base, insn.off);
}

std::string plain_text(const bpf_insn& insn) {
    constexpr const char* operations[16] = {"+=", "-=", "*=", "/=", "|=",   "&=", "<<=", ">>=",
                                            "?",  "%=", "^=", "=",  "s>>=", "?",  "?",   "?"};
    constexpr const char* comparisons[16] = {
        "?", "==", ">", ">=", "&", "!=", "s>", "s>=", "?", "?", "<", "<=", "s<", "s<=", "?", "?"};
    const int destination = insn.dst_reg;
    const int source = insn.src_reg;
    const char width = BPF_CLASS(insn.code) == BPF_ALU ? 'w' : 'r';
    const std::string operand =
        BPF_SRC(insn.code) == BPF_X ? fmt::format("{}{}", width, source) : std::to_string(insn.imm);
    const int operation = BPF_OP(insn.code) >> 4;
    switch (BPF_CLASS(insn.code)) {
    case BPF_LDX: return fmt::format("r{} = {}", destination, memory_text(insn, source));
    case BPF_STX:
        return BPF_MODE(insn.code) == BPF_ATOMIC
                   ? fmt::format("r{0} = xchg({1}, r{0})", source, memory_text(insn, destination))
                   : fmt::format("{} = r{}", memory_text(insn, destination), source);
    case BPF_ST: return fmt::format("{} = {}", memory_text(insn, destination), insn.imm);
    case BPF_JMP: break;
    default: return fmt::format("{}{} {} {}", width, destination, operations[operation], operand);
    }
    switch (BPF_OP(insn.code)) {
    case BPF_CALL:
        return "call " +
               (insn.src_reg != 0 ? fmt::format("pc{:+}", insn.imm) : helper_name(insn.imm));
    case BPF_EXIT: return "exit";
    case BPF_JA: return fmt::format("goto pc{:+}", insn.off);
    default:
        return fmt::format("if r{} {} {} goto pc{:+}", destination, comparisons[operation], operand,
                           insn.off);
    }
}

} // namespace

std::vector<std::string> disassemble(const Code& code) {
    std::map<size_t, std::string> names;
    for (const Code::Call& call : code.calls)
        names[call.at] = name_of(call.routine);
    for (const Code::AddressLoad& load : code.addresses)
        names[load.at] = to_text(expr::address(load.address), host_arch());

    std::vector<std::string> lines;
    for (size_t at = 0; at < code.instructions.size(); at++) {
        const bpf_insn& insn = code.instructions[at];
        const auto name = names.find(at);
        lines.push_back(fmt::format("{:4}: ", at));
        if (insn.code != load_wide_opcode) {
            lines.back() += name != names.end() ? "call " + name->second : plain_text(insn);
            continue;
        }
        const u64 high = static_cast<u32>(code.instructions[++at].imm);
        const u64 value = high << 32 | static_cast<u32>(insn.imm);
        lines.back() +=
            fmt::format("r{} = {}", int{insn.dst_reg},
                        name != names.end() ? name->second : fmt::format("{:#x}", value));
    }
    return lines;
}

} // namespace probec
