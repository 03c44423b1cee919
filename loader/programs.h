// The BPF programs that are in the kernel, whoever loaded them.
#pragma once

#include "common/base/fd.h"
#include "common/base/ints.h"

#include <linux/bpf.h>

#include <string>
#include <vector>

namespace probec {

struct LoadedProgram {
    Fd fd;
    u32 id = 0;
    std::string name;
    std::string type;
    std::string function; // the main function's name in BTF; empty without BTF
};

// BPF_OBJ_GET_INFO_BY_FD for a program. All zero if the call fails.
bpf_prog_info program_info(int program);
LoadedProgram describe_program(Fd fd);
std::vector<LoadedProgram> loaded_programs();

} // namespace probec
