#pragma once

#include "base/ints.h"

#include <optional>
#include <string>
#include <vector>

namespace probec {

// One that a probe can read. Registers go by their DWARF numbers everywhere.
struct Register {
    u32 number = 0;
    std::string name;
    std::string alias;
    i16 offset = 0; // in struct pt_regs
};

// All that differs between processors, apart from decoding instructions.
struct Arch {
    std::string_view name;
    u16 elf_machine = 0;
    std::vector<Register> registers;
    u32 stack_pointer = 0;
    u32 program_counter = 0;
    u32 return_address = 0; // its column in the call-frame information
    std::vector<u32> argument_registers;
    std::vector<u32> result_registers;
    std::vector<u32> preserved_registers; // those that a call leaves alone
    u64 pushed_by_call = 0;               // bytes

    [[nodiscard]] const Register* find_register(u64 number) const;
    [[nodiscard]] const Register* find_register(std::string_view wanted) const;
    [[nodiscard]] bool preserves(u32 number) const;
};

const Arch& x86_64();
const Arch& arm64();
const Arch& host_arch();
const Arch* find_arch(u16 elf_machine);

} // namespace probec
