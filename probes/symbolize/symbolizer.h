#pragma once

#include "common/base/lazy.h"
#include "common/kernel/task_table.h"
#include "common/model/frame.h"
#include "probes/resolver.h"
#include "probes/symbolize/unwind.h"

namespace probec {

class Unit;

// Turns addresses of the running kernel and of processes into symbols and source lines. A file
// whose build ID does not match is ignored.
class Symbolizer {
public:
    Symbolizer(Resolver& resolver, const TaskTable& tasks);
    Symbolizer(const Symbolizer&) = delete;
    Symbolizer& operator=(const Symbolizer&) = delete;
    ~Symbolizer();

    // At most `most` frames in all. `kernel` begins with the hit's own address.
    CallStack stack(const std::vector<u64>& kernel, u32 pid, const UserStack& user, size_t most);
    // "vfs_read" or "vfs_read+0x12", or nothing.
    std::string name(u32 pid, u64 address);
    // A frame with only the symbol of an address in the kernel. Sets `linked` if its image is
    // known.
    StackFrame kernel_symbol(u64 address, LinkedAddress& linked);
    // `link` is asked first about each address that is not vmlinux's. It may be empty.
    void assume(std::function<LinkedAddress(u64)> link) { assumed_ = std::move(link); }
    // Call after a module is loaded or unloaded.
    void forget_modules();

private:
    struct LoadedSymbol {
        std::string name;
        std::string module;
    };

    LinkedAddress locate(u32 pid, u64 address);
    Image* open(u32 pid, const Region& region);
    const CallStack& calls_at(LinkedAddress linked);
    void add_frames(CallStack& stack, StackFrame outer, LinkedAddress linked, bool is_exact);

    Catalog& catalog_;
    const TaskTable& tasks_;
    std::function<LinkedAddress(u64)> assumed_;
    Lazy<std::optional<u64>> slide_;
    Lazy<std::map<u64, LoadedSymbol>> loaded_symbols_;
    std::unordered_map<u64, StackFrame> kernel_names_;
    std::map<std::string, Image*> modules_;
    std::map<std::pair<std::string, std::string>, std::unique_ptr<Image>> files_;
    std::map<const void*, std::unique_ptr<Unit>> units_;
    std::map<std::pair<const Image*, u64>, CallStack> calls_;
};

} // namespace probec
