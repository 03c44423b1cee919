#include "loader/programs.h"

#include "common/base/error.h"
#include "common/kernel/btf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

namespace probec {
namespace {

std::string main_function(int program, u32 btf_id) {
    bpf_func_info first{};
    bpf_prog_info info{};
    info.nr_func_info = 1;
    info.func_info_rec_size = sizeof first;
    info.func_info = reinterpret_cast<u64>(&first);
    u32 size = sizeof info;
    const Btf types(btf_id != 0 ? btf__load_from_kernel_by_id(btf_id) : nullptr);
    if (!types || bpf_obj_get_info_by_fd(program, &info, &size) != 0 || first.type_id == 0)
        return "";
    const btf_type* function = btf__type_by_id(types.get(), first.type_id);
    return function != nullptr ? btf__name_by_offset(types.get(), function->name_off) : "";
}

} // namespace

bpf_prog_info program_info(int program) {
    bpf_prog_info info{};
    u32 size = sizeof info;
    bpf_obj_get_info_by_fd(program, &info, &size);
    return info;
}

LoadedProgram describe_program(Fd fd) {
    const bpf_prog_info info = program_info(fd.get());
    const char* type = libbpf_bpf_prog_type_str(static_cast<bpf_prog_type>(info.type));
    std::string function = main_function(fd.get(), info.btf_id);
    return {std::move(fd), info.id, info.name, type != nullptr ? type : "?", std::move(function)};
}

std::vector<LoadedProgram> loaded_programs() {
    std::vector<LoadedProgram> all;
    u32 id = 0;
    while (bpf_prog_get_next_id(id, &id) == 0)
        if (Fd fd(bpf_prog_get_fd_by_id(id)); fd)
            all.push_back(describe_program(std::move(fd)));
    if (errno != ENOENT)
        fail_errno("cannot list the BPF programs", "that takes CAP_SYS_ADMIN: run it with sudo");
    return all;
}

} // namespace probec
