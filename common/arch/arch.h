// All that differs between processors. Each fills in one Arch, in a file of its own, and is listed
// in arch.cpp. No other folder asks which processor it has.
#pragma once

#include "common/arch/convention.h"
#include "common/arch/instruction.h"

#include <string>
#include <string_view>

namespace probec {

// A register that a probe can read. Registers go by their DWARF numbers everywhere.
struct Register {
    u32 number = 0;
    std::string name;
    std::string alias;
    i16 offset = 0; // in struct pt_regs
};

// How to apply one type of ELF relocation in a module.
struct Relocation {
    u32 type = 0;
    u8 size = 0;
    bool is_relative = false;
    u32 (*encode)(u32 instruction, u64 value) = nullptr; // for a field of an instruction
};

// What Linux does differently on a processor.
struct KernelPort {
    std::string_view name; // of its folder in arch/, and of libbpf's __TARGET_ARCH_ macro
    std::string_view syscall_prefix;
    std::string_view syscall_registers;
    std::string_view compat_syscall_registers;
    // The member of struct thread_info, and its bit, that mark a 32-bit system call.
    std::string_view compat_flags_member;
    u32 compat_flag = 0;
    bool has_preempt_count_in_task = false; // or else in a per-CPU variable
    u64 kprobe_pc_skew = 0;                 // how far past the site a kprobe's pt_regs points
    bool can_probe_fixups = false;          // instructions with an entry in __ex_table
    // Besides the generic ones; each is between __NAME_text_start and __NAME_text_end.
    std::vector<std::string_view> blacklisted_areas;
    std::string_view return_thunk;         // a jump to this symbol is a return
    bool has_ftrace_call_at_entry = false; // so kprobe-multi fires where a kprobe would
};

struct Arch {
    std::string_view name;
    std::string_view gnu_name; // in target triples and the compilers' own macro
    std::string_view debian_name;
    u16 elf_machine = 0;
    std::vector<Relocation> relocations;
    u32 got_relocation = 0;

    std::vector<Register> registers;
    u32 stack_pointer = 0;
    u32 program_counter = 0;
    u32 return_address = 0; // its column in the call-frame information
    u32 goroutine = 0;      // where Go keeps its `g`

    std::vector<u32> argument_registers;
    std::vector<u32> result_registers;
    std::vector<u32> preserved_registers; // callee-saved
    u64 pushed_by_call = 0;               // bytes
    u64 return_address_bits = 64;         // the rest may hold a signature
    CallingConvention convention;

    InstructionSet code;
    KernelPort kernel;

    [[nodiscard]] const Register* find_register(u64 number) const;
    [[nodiscard]] const Register* find_register(std::string_view wanted) const;
    [[nodiscard]] bool preserves(u32 number) const;
};

const Arch& x86_64();
const Arch& arm64();
const Arch& host_arch();
const Arch* find_arch(u16 elf_machine);
// "probec reads x86-64 and arm64 files"
std::string supported_files_hint();

} // namespace probec
