#include "model/arch.h"

#include <elf.h>

#include <algorithm>

namespace probec {

const Register* Arch::find_register(u64 number) const {
    const auto found = std::ranges::find(registers, number, &Register::number);
    return found == registers.end() ? nullptr : &*found;
}

const Register* Arch::find_register(std::string_view wanted) const {
    const auto found = std::ranges::find_if(registers, [&](const Register& candidate) {
        return candidate.name == wanted || (!wanted.empty() && candidate.alias == wanted);
    });
    return found == registers.end() ? nullptr : &*found;
}

bool Arch::preserves(u32 number) const {
    return std::ranges::find(preserved_registers, number) != preserved_registers.end();
}

const Arch& x86_64() {
    static const Arch arch{
        .name = "x86-64",
        .elf_machine = EM_X86_64,
        .registers = {{0, "ax", "rax", 80},
                      {1, "dx", "rdx", 96},
                      {2, "cx", "rcx", 88},
                      {3, "bx", "rbx", 40},
                      {4, "si", "rsi", 104},
                      {5, "di", "rdi", 112},
                      {6, "bp", "rbp", 32},
                      {7, "sp", "rsp", 152},
                      {8, "r8", "", 72},
                      {9, "r9", "", 64},
                      {10, "r10", "", 56},
                      {11, "r11", "", 48},
                      {12, "r12", "", 24},
                      {13, "r13", "", 16},
                      {14, "r14", "", 8},
                      {15, "r15", "", 0},
                      {16, "ip", "rip", 128},
                      {49, "flags", "rflags", 144}},
        .stack_pointer = 7,
        .program_counter = 16,
        .return_address = 16,
        .argument_registers = {5, 4, 1, 2, 8, 9},
        .result_registers = {0, 1},
        .preserved_registers = {3, 6, 12, 13, 14, 15},
        .pushed_by_call = 8,
    };
    return arch;
}

const Arch& arm64() {
    static const Arch arch = [] {
        Arch table{
            .name = "arm64",
            .elf_machine = EM_AARCH64,
            .registers = {{29, "x29", "fp", 232},
                          {30, "x30", "lr", 240},
                          {31, "sp", "", 248},
                          {32, "pc", "", 256}},
            .stack_pointer = 31,
            .program_counter = 32,
            .return_address = 30,
            .argument_registers = {0, 1, 2, 3, 4, 5, 6, 7},
            .result_registers = {0, 1},
            .preserved_registers = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29},
            .pushed_by_call = 0,
        };
        for (u32 n = 0; n < 29; n++)
            table.registers.push_back({n, 'x' + std::to_string(n), "", static_cast<i16>(n * 8)});
        return table;
    }();
    return arch;
}

const Arch& host_arch() {
#if defined(__x86_64__)
    return x86_64();
#elif defined(__aarch64__)
    return arm64();
#else
#error "probec runs on x86-64 and arm64"
#endif
}

const Arch* find_arch(u16 elf_machine) {
    for (const Arch* arch : {&x86_64(), &arm64()})
        if (arch->elf_machine == elf_machine)
            return arch;
    return nullptr;
}

} // namespace probec
