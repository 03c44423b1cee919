#include "loader/multi.h"

#include "object/format.h"
#include "prologue/assembler.h"

#include <bpf/bpf.h>

#include <algorithm>

namespace probec {
namespace {

bool needs_only_arguments(const Expr& tree) {
    const Arch& arch = x86_64();
    if (tree->op == Op::Register)
        return tree->value == arch.stack_pointer ||
               std::ranges::count(arch.argument_registers, tree->value) != 0;
    return std::ranges::all_of(tree->operands, needs_only_arguments);
}

bool takes_no_arguments(const bpf_insn& call) {
    constexpr bpf_func_id helpers[] = {BPF_FUNC_ktime_get_ns,         BPF_FUNC_ktime_get_boot_ns,
                                       BPF_FUNC_get_prandom_u32,      BPF_FUNC_get_smp_processor_id,
                                       BPF_FUNC_get_current_pid_tgid, BPF_FUNC_get_current_uid_gid,
                                       BPF_FUNC_get_current_task,     BPF_FUNC_get_current_task_btf,
                                       BPF_FUNC_get_current_cgroup_id};
    return call.src_reg == 0 &&
           (call.imm == object_format::BeginMessage || std::ranges::count(helpers, call.imm) != 0);
}

bool only_writes_destination(const bpf_insn& insn) {
    const unsigned kind = BPF_CLASS(insn.code);
    return kind == BPF_LD || kind == BPF_LDX ||
           ((kind == BPF_ALU || kind == BPF_ALU64) && BPF_OP(insn.code) == BPF_MOV);
}

} // namespace

bool uses_context(const Body& body) {
    std::vector<bool> seen(body.instructions.size());
    for (std::vector<size_t> pending{0}; !pending.empty();) {
        const size_t at = pending.back();
        pending.pop_back();
        if (at >= seen.size() || seen[at])
            continue;
        seen[at] = true;
        const bpf_insn& insn = body.instructions[at];
        const unsigned kind = BPF_CLASS(insn.code);
        if (insn.code == call_opcode ? !takes_no_arguments(insn)
                                     : (insn.src_reg == R1 && kind != BPF_LD) ||
                                           (insn.dst_reg == R1 && !only_writes_destination(insn)))
            return true;
        if (insn.code == call_opcode || insn.code == exit_opcode || insn.dst_reg == R1)
            continue;
        const bool jumps = kind == BPF_JMP || kind == BPF_JMP32;
        const bool always = jumps && BPF_OP(insn.code) == BPF_JA;
        if (jumps)
            pending.push_back(
                at + 1 + static_cast<size_t>(always && kind == BPF_JMP32 ? insn.imm : insn.off));
        if (!always)
            pending.push_back(at + (insn.code == load_wide_opcode ? 2 : 1));
    }
    return false;
}

// Only a kernel that has it gets as far as reading the addresses, which are at a bad one.
bool kernel_has_multi() {
    static const bool answer = [] {
        const bpf_insn code[] = {instruction(BPF_ALU64 | BPF_MOV, R0, R0, 0, 0),
                                 instruction(exit_opcode, R0, R0, 0, 0)};
        bpf_prog_load_opts options{};
        options.sz = sizeof options;
        options.expected_attach_type = BPF_TRACE_KPROBE_MULTI;
        const Fd program(bpf_prog_load(BPF_PROG_TYPE_KPROBE, "probec_trial", "GPL", code,
                                       std::size(code), &options));
        bpf_link_create_opts link{};
        link.sz = sizeof link;
        link.kprobe_multi.cnt = 1;
        link.kprobe_multi.addrs = reinterpret_cast<const unsigned long*>(alignof(unsigned long));
        return program &&
               bpf_link_create(program.get(), 0, BPF_TRACE_KPROBE_MULTI, &link) == -EFAULT;
    }();
    return answer;
}

bool suits_multi(const Site& site, const Body* handler) {
    bool suits = site.hook.kind == Hook::Kind::Address &&
                 site.target->kind == Target::Kind::Kernel && site.target->arch == &x86_64() &&
                 site.offset == 0 && !site.inlined &&
                 std::ranges::all_of(site.saved, needs_only_arguments) &&
                 (site.at_return || handler == nullptr || !uses_context(*handler));
    for (const Argument& argument : site.arguments)
        if (argument.location && argument.on_entry == site.at_return)
            for (const Expr& tree : trees_of(*argument.location))
                suits = suits && needs_only_arguments(tree);
    return suits;
}

} // namespace probec
