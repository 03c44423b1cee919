#include "compiler/object/handler_code.h"
#include "common/base/reader.h"
#include "common/model/bpf_code.h"
#include "compiler/object/format.h"
#include <algorithm>

namespace probec {
namespace {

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

bool calls_any(Bytes code, int first_helper, int last_helper) {
    for (Reader reader(code, "the code"); reader.left() >= sizeof(bpf_insn);)
        if (const auto insn = reader.read<bpf_insn>();
            insn.code == call_opcode && insn.src_reg == 0 && insn.imm >= first_helper &&
            insn.imm <= last_helper)
            return true;
    return false;
}

bool only_computes(Bytes code) {
    for (Reader reader(code, "the code"); reader.left() >= sizeof(bpf_insn);) {
        const auto insn = reader.read<bpf_insn>();
        const bool stores = BPF_CLASS(insn.code) == BPF_ST || BPF_CLASS(insn.code) == BPF_STX;
        if (insn.code == call_opcode || (stores && insn.dst_reg != BPF_REG_10))
            return false;
    }
    return true;
}

bool uses_context(Bytes code) {
    std::vector<bool> seen(code.size() / sizeof(bpf_insn));
    for (std::vector<size_t> pending{0}; !pending.empty();) {
        const size_t at = pending.back();
        pending.pop_back();
        if (at >= seen.size() || seen[at])
            continue;
        seen[at] = true;
        const auto insn = Reader(code, "the code").seek(at * sizeof(bpf_insn)).read<bpf_insn>();
        if (insn.code == call_opcode
                ? !takes_no_arguments(insn)
                : (insn.src_reg == BPF_REG_1 && BPF_CLASS(insn.code) != BPF_LD) ||
                      (insn.dst_reg == BPF_REG_1 && !only_writes_destination(insn)))
            return true;
        if (insn.code != call_opcode && insn.dst_reg != BPF_REG_1) // a call or a write clobbers R1
            std::ranges::copy(successors(insn, at), std::back_inserter(pending));
    }
    return false;
}

} // namespace probec
