// The control flow of BPF instructions.
#pragma once

#include "common/base/ints.h"
#include <linux/bpf.h>
#include <vector>

namespace probec {

constexpr u8 load_wide_opcode = BPF_LD | BPF_DW;
constexpr u8 call_opcode = BPF_JMP | BPF_CALL;
constexpr u8 exit_opcode = BPF_JMP | BPF_EXIT;

inline bool is_jump_class(const bpf_insn& insn) {
    return BPF_CLASS(insn.code) == BPF_JMP || BPF_CLASS(insn.code) == BPF_JMP32;
}

inline size_t jump_target(size_t at, i64 distance) {
    return at + 1 + static_cast<size_t>(distance);
}

// The indexes of the instructions that can run after `insn`, at index `at`. Calls are stepped over.
inline std::vector<size_t> successors(const bpf_insn& insn, size_t at) {
    if (insn.code == exit_opcode)
        return {};
    if (!is_jump_class(insn) || insn.code == call_opcode)
        return {at + (insn.code == load_wide_opcode ? 2 : 1)};
    if (BPF_OP(insn.code) == BPF_JA)
        return {jump_target(at, BPF_CLASS(insn.code) == BPF_JMP ? insn.off : insn.imm)};
    return {at + 1, jump_target(at, insn.off)};
}

} // namespace probec
