// Everything that differs between CPU architectures. Each one fills in an Arch in its own file, and
// is listed in arch.cpp. No other folder tests which architecture it is on.
#pragma once

#include "common/arch/convention.h"
#include "common/arch/instruction.h"

#include <string>
#include <string_view>

namespace probec {

// A register that a probe can read. Registers are identified by DWARF number everywhere.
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
    u32 (*encode)(u32 instruction, u64 value) = nullptr; // puts the value into an instruction
    u64 place_alignment = 1; // a relative value counts from the place, rounded down to this
};

// The details of the kernel that depend on the architecture.
struct KernelPort {
    std::string_view name; // its folder in arch/, and the suffix of libbpf's __TARGET_ARCH_
    std::string_view syscall_prefix;
    std::string_view syscall_registers;
    std::string_view compat_syscall_registers;
    // The member of struct thread_info, and its bit, that mark a 32-bit system call.
    std::string_view compat_flags_member;
    u32 compat_flag = 0;
    bool has_preempt_count_in_task = false; // or else in a per-CPU variable
    u64 kprobe_pc_skew = 0;                 // how far past the site a kprobe's pt_regs points
    bool can_probe_fixups = false;          // kprobes may go on __ex_table instructions
    // Text sections on the kprobe blacklist, besides the generic ones. Each NAME runs from
    // __NAME_text_start to __NAME_text_end.
    std::vector<std::string_view> blacklisted_areas;
    std::string_view return_thunk;         // a jump to this symbol is a return
    bool has_ftrace_call_at_entry = false; // so kprobe-multi fires where a kprobe would
    u32 hardware_breakpoints = 0;          // on instructions, for each CPU
    u64 page_size = 0;                     // 0 if the config chooses it
    u32 oldest_version = 0; // as LINUX_VERSION_CODE: the first whose BPF has all that probec uses
    u64 head_bytes = 0;     // from _text to _stext, which is the first symbol of some kallsyms
    u64 nops_before_entry = 0;   // how far before its function an ftrace site may be listed
    bool patches_jumps = false;  // an alternative may turn a jump into a nop, or the reverse
    u32 kernel_address_bit = 63; // it is set in the kernel's addresses only, whatever their tags
    // The member of struct thread_struct that always has the user's thread pointer, if one does.
    const char* thread_pointer_member = "";
    u64 kprobe_jump_bytes = 0; // of the jump that replaces an optimised kprobe; 0 if none does
};

struct Arch {
    std::string_view name;
    std::string_view gnu_name; // as in target triples and the __NAME__ macro
    std::string_view debian_name;
    u16 elf_machine = 0;
    std::vector<Relocation> relocations;
    u32 got_relocation = 0;
    u32 plt_relocation = 0;
    u32 ifunc_relocation = 0;
    // Fills a GOT slot with a variable's offset from the thread pointer.
    u32 tls_offset_relocation = 0;
    u32 tls_module_relocation = 0; // with its module's index; the next slot has its offset in that

    std::vector<Register> registers;
    u32 stack_pointer = 0;
    u32 frame_pointer = 0;
    u32 program_counter = 0;
    std::optional<u32> upper_product_register; // of a multiplication with a double-width result
    u32 return_address = 0;                    // its column in the CFI
    u32 goroutine = 0;                         // the register that holds Go's `g`

    std::vector<u32> argument_registers;
    std::vector<u32> result_registers;
    std::vector<u32> preserved_registers; // callee-saved
    u64 pushed_by_call = 0;               // stack bytes that a call instruction pushes
    u64 return_address_bits = 64;         // higher bits may hold a pointer authentication code
    bool is_char_signed = false;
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
// How many general registers it has. They have the lowest DWARF numbers.
#ifdef __aarch64__
constexpr size_t host_general_registers = 32;
#else
constexpr size_t host_general_registers = 16;
#endif
const Arch* find_arch(u16 elf_machine);
// "probec reads x86-64 and arm64 files"
std::string supported_files_hint();

} // namespace probec
