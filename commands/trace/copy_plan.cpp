#include "commands/trace/copy_plan.h"

#include "commands/trace/ioctl_data.h"
#include "common/arch/arch.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/kernel/facts.h"
#include "loader/runtime.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

namespace probec {
namespace {

constexpr u64 longest_array = 32;

struct Extent {
    u64 unit = 1;
    u64 most = 0;
};

Extent extent_of(const CallArgument& argument, u64 string_bytes) {
    const u64 size = argument.pointee ? argument.pointee->size : 0;
    switch (argument.main_rule().shape) {
    case Shape::Buffer: return {1, string_bytes};
    case Shape::Address: return {1, PROBEC_ADDRESS_BYTES};
    case Shape::Extensible: return {1, size};
    case Shape::Array: return {size, std::min(longest_array, PROBEC_COPY_BYTES / size) * size};
    case Shape::Signals: return {8, 8};
    case Shape::Request: return {ioctl_data_bytes, ioctl_data_bytes};
    // select() passes nfds in bits. Copying nfds bytes covers them; sizeof(fd_set) caps the copy.
    case Shape::Descriptors: return {1, 128};
    default: return {size, size};
    }
}

// Sets where the copy's size comes from. Nothing is copied if the argument or member that the rule
// names does not exist in this kernel.
void plan_size(probec_copy_plan& plan, const CallSignature& call, const CallArgument& argument) {
    const std::string_view detail = argument.main_rule().detail;
    if (const auto count = detail.empty() ? 1 : parse_number(detail)) {
        plan.kind = PROBEC_COPY_FIXED;
        plan.unit = static_cast<u16>(plan.unit * *count);
    } else if (detail.starts_with('.')) {
        const auto& fields = argument.pointee->fields;
        const auto member = std::ranges::find(fields, detail.substr(1), &Field::name);
        plan.kind = member != fields.end() ? PROBEC_COPY_BY_MEMBER : PROBEC_COPY_NOTHING;
        plan.source = member != fields.end() ? static_cast<u16>(member->bit_offset / 8) : 0;
    } else if (const auto position =
                   call.position_of(detail.substr(detail.starts_with('*') ? 1 : 0))) {
        plan.kind = detail.starts_with('*') ? PROBEC_COPY_BY_POINTER : PROBEC_COPY_BY_ARGUMENT;
        plan.source = static_cast<u16>(*position);
    }
}

probec_copy_plan plan_argument(const CallSignature& call, const CallArgument& argument,
                               const CallOptions& options) {
    const Rule& rule = argument.main_rule();
    const auto when = static_cast<u8>(rule.direction);
    // One more byte for the NUL, and another to tell a truncated string from one that just fits.
    const auto string = static_cast<u16>(options.string_bytes + 2);
    const auto bytes = static_cast<u16>(options.string_bytes);
    switch (rule.shape) {
    case Shape::Descriptor:
        return options.shows_paths ? probec_copy_plan{PROBEC_COPY_PATH, when} : probec_copy_plan{};
    case Shape::Path:
    case Shape::String: return {PROBEC_COPY_STRING, when, 0, 0, PATH_MAX + 2};
    case Shape::Strings: return {PROBEC_COPY_STRINGS, when, 0, 0, string};
    case Shape::Message: return {PROBEC_COPY_MESSAGE, when, 0, 0, bytes};
    default: break;
    }
    if (rule.shape < Shape::Path)
        return {};
    const bool is_path = call.origin.name == "getcwd" || call.origin.name.starts_with("readlink");
    const Extent extent = extent_of(argument, is_path ? PATH_MAX : options.string_bytes);
    probec_copy_plan plan{PROBEC_COPY_NOTHING, when, 0, static_cast<u16>(extent.unit),
                          static_cast<u16>(extent.most)};
    plan_size(plan, call, argument);
    if (plan.kind != PROBEC_COPY_NOTHING && rule.shape == Shape::Buffers)
        return {PROBEC_COPY_BUFFERS, when, plan.source, 0, bytes};
    return plan.kind != PROBEC_COPY_NOTHING ? plan : probec_copy_plan{};
}

void set_registers(u16 (&offsets)[PROBEC_CALL_ARGUMENTS], std::string_view names) {
    std::ranges::transform(words(names), offsets, [](std::string_view name) {
        return static_cast<u16>(host_arch().find_register(name)->offset);
    });
}

} // namespace

probec_call_plan plan_call(const CallSignature& call, const CallOptions& options) {
    probec_call_plan plan{1, 0, call.never_returns, call.origin.name.starts_with("execve")};
    for (size_t i = 0; i < call.arguments.size(); i++)
        plan.copies[i] = plan_argument(call, call.arguments[i], options);
    if (options.shows_paths && call.result.shape == Shape::Descriptor)
        plan.copies[PROBEC_CALL_RESULT] = {PROBEC_COPY_PATH, PROBEC_ON_EXIT};
    for (const probec_copy_plan& copy : plan.copies)
        plan.when |= copy.when;
    return plan;
}

probec_call_settings call_settings(const CallOptions& options, const btf* types) {
    const auto at = [&](const char* structure, const char* member) {
        const auto offset = btf_member_offset(types, structure, member);
        if (!offset)
            fail(fmt::format("this kernel's struct {} has no member {}", structure, member),
                 "upgrade probec; without -y it needs fewer of them");
        return static_cast<u32>(*offset);
    };
    probec_call_settings made{options.prints, options.counts, options.only_failures, 0,
                              options.least_duration()};
    set_registers(made.argument_at[0], host_arch().kernel.syscall_registers);
    set_registers(made.argument_at[1], host_arch().kernel.compat_syscall_registers);
    const auto narrow = narrow_call_flag();
    if (!narrow)
        fail("this kernel's BTF does not say where a task's flags are", "upgrade probec");
    made.narrow = *narrow;
    made.task_switches =
        running_kernel().has(Feature::PreemptibleRawTracepoints) ? at("task_struct", "nvcsw") : 0;
    made.binprm_filename = at("linux_binprm", "filename");
    made.binprm_interp = at("linux_binprm", "interp");
    made.binprm_p = at("linux_binprm", "p");
    if (!options.shows_paths)
        return made;
    made.task_files = at("task_struct", "files");
    made.files_fdt = at("files_struct", "fdt");
    made.fdtable_max_fds = at("fdtable", "max_fds");
    made.fdtable_fd = at("fdtable", "fd");
    made.file_mnt = at("file", "f_path") + at("path", "mnt");
    made.file_dentry = at("file", "f_path") + at("path", "dentry");
    made.dentry_parent = at("dentry", "d_parent");
    made.dentry_name = at("dentry", "d_name") + at("qstr", "name");
    made.dentry_inode = at("dentry", "d_inode");
    made.dentry_op = at("dentry", "d_op");
    made.dentry_sb = at("dentry", "d_sb");
    made.dentry_hashed = at("dentry", "d_hash") + at("hlist_bl_node", "pprev");
    made.op_dname = at("dentry_operations", "d_dname");
    made.inode_ino = at("inode", "i_ino");
    made.sb_type = at("super_block", "s_type");
    made.vfsmount_root = at("vfsmount", "mnt_root");
    made.mount_mnt = at("mount", "mnt");
    made.mount_parent = at("mount", "mnt_parent");
    made.mount_mountpoint = at("mount", "mnt_mountpoint");
    return made;
}

} // namespace probec
