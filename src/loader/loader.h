// Takes a plan into the kernel, all or nothing.
//
// Everything that is loaded or attached is held by a descriptor, and nothing is pinned unasked or
// written to kprobe_events, so any way of ending this process removes it all. Handlers do nothing
// until one switch is turned on, which the caller does after the last attach.
#pragma once

#include "loader/attach.h"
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

class Loader {
public:
    // `object` is null where no probe has a handler.
    Loader(const BpfObject* object, const Plan& plan, const LoaderOptions& options);

    // Loads and attaches the sites that the plan has gained. A site that the kernel refuses gets
    // its reason in `skipped`. One in a module that is not loaded is passed over.
    void arm(Plan& plan);
    // Says whether the module had any probes.
    bool disarm_module(const std::string& module);
    // Closing a probe takes the kernel tens of milliseconds, so a child process closes many,
    // once `may_wait` says no.
    void disarm_all(const std::function<bool()>& may_wait);

    // Loads a variant without attaching it.
    Fd load(const Plan& plan, const PlannedSite& planned, const Code& code);

    // Runs the handler of a BEGIN, END or interval site, once.
    void run_once(const Plan& plan, const PlannedSite& planned);
    // The descriptors of a site's programs if they are loaded: the main one, and its entry's.
    [[nodiscard]] std::vector<int> programs_of(const PlannedSite& planned) const;

    // Null without a script.
    [[nodiscard]] ScriptObject* script() { return script_.get(); }
    [[nodiscard]] AddressBook& addresses() { return addresses_; }
    [[nodiscard]] Runtime& runtime() { return runtime_; }
    // Hits that the kernel dropped because a BPF program was running, if it counts them.
    [[nodiscard]] u64 recursion_misses() const;

private:
    struct Programs {
        Fd main;
        Fd entry;
    };
    // By module, so that an unloaded one takes its own with it.
    struct Armed {
        std::map<size_t, Programs> programs;
        std::vector<Fd> links;
    };

    std::string arm_site(const Plan& plan, size_t index);
    void fill_tail_call_tables(const Plan& plan);

    bool verbose_;
    std::string license_;
    AddressBook addresses_;
    std::unique_ptr<ScriptObject> script_;
    RuntimeOptions sizes_;
    Runtime runtime_;
    VariantTypes types_;
    std::map<std::string, Armed> armed_;
    size_t next_site_ = 0;
};

} // namespace probec
