// Takes a plan into the kernel, all or nothing.
//
// Everything that is loaded or attached is held by a descriptor, and nothing is pinned unasked or
// written to kprobe_events, so any way of ending this process removes it all. Handlers do nothing
// until one switch is turned on, which the caller does after the last attach.
#pragma once

#include "loader/attach/attach_plan.h"
#include "loader/attach/syscall_dispatch.h"
#include "loader/linker.h"
#include "loader/runtime.h"
#include "loader/script_object.h"

namespace probec {

struct LoaderOptions {
    TaskFilter tasks;
    StackOptions stacks;
    std::string pin_directory;
    u32 buffer_bytes = 0;
    bool verbose = false;

    // The kernel proper, and link-time addresses in it. Unset where no site is in the kernel.
    std::shared_ptr<const Target> kernel;
    KernelSymbolLookup linked_symbol;
};

// Why the kernel would not probe some sites, by their indexes in the plan.
using Refusals = std::map<size_t, Reason>;

class Loader {
public:
    // `object` is null where no probe has a handler. The runtime is sized for `plan` and `points`.
    Loader(const BpfObject* object, const Plan& plan, std::span<const AttachPoint> points,
           const LoaderOptions& options);
    Loader(const Loader&) = delete;
    Loader& operator=(const Loader&) = delete;
    ~Loader();

    // Loads the programs of `points` and attaches them. One in a module that is not loaded is
    // passed over. Ctrl-C throws Interrupted.
    [[nodiscard]] Refusals attach(std::span<const AttachPoint> points);
    // Says whether the module had any probes.
    bool disarm_module(const std::string& module);
    // Turns the switch off too. Unless it `waits`, the kernel may finish in the background.
    void disarm_all(bool waits);

    // Loads a variant without attaching it.
    Fd load(const PlannedSite& planned, const Code& code, const Mechanism& mechanism);

    // Runs the handler of a BEGIN, END or interval site, once.
    void run_once(const PlannedSite& planned);
    struct Program {
        int fd = -1;
        bool on_entry = false; // of a return site
    };
    // Those of a site's variant that are loaded.
    [[nodiscard]] std::vector<Program> programs_of(const PlannedSite& planned) const;

    // Null without a script.
    [[nodiscard]] ScriptObject* script() { return script_.get(); }
    [[nodiscard]] AddressBook& addresses() { return addresses_; }
    [[nodiscard]] Runtime& runtime() { return runtime_; }
    [[nodiscard]] const Runtime& runtime() const { return runtime_; }
    // Of all that has been loaded, as far as the kernel counts them.
    [[nodiscard]] u64 skipped_hits() const;

private:
    // A variant is loaded once for its entry and once for its hit, for each type of attachment.
    using Programs = std::map<std::pair<bool, bpf_attach_type>, Fd>;
    // By module, so that an unloaded one takes its own with it.
    struct Armed {
        std::map<size_t, Programs> programs;
        std::vector<Fd> links;
    };

    [[nodiscard]] bool fits_runtime(const PlannedSite& planned) const;
    int program_for(const AttachPoint& point);
    void attach_together(std::span<const AttachPoint> points, Refusals& refusals);
    static u64 skipped_by_programs(const Armed& armed);
    static u64 skipped_by_links(const Armed& armed);
    void fill_tail_call_tables();

    const BpfObject* object_;
    const Plan& plan_;
    bool verbose_;
    AddressBook addresses_;
    std::unique_ptr<ScriptObject> script_;
    RuntimeOptions sizes_;
    Runtime runtime_;
    VariantTypes types_;
    SyscallDispatch dispatch_{runtime_};
    std::map<std::string, Armed> armed_;

    u64 skipped_hits_ = 0; // of what has been closed
};

} // namespace probec
