// Takes a plan into the kernel, all or nothing.
//
// Everything that is loaded or attached is held by a descriptor, and nothing is pinned unasked or
// written to kprobe_events, so any way of ending this process removes it all. Handlers do nothing
// until one switch is turned on, which the caller does after the last attach.
#pragma once

#include "loader/attach.h"
#include "loader/call_dispatch.h"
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
    bool is_profiled = false; // a program that is reached by a tail call cannot be
    // The kernel proper, and link-time addresses in it. Unset where no site is in the kernel.
    std::shared_ptr<const Target> kernel;
    KernelSymbolLookup linked_symbol;
};

class Loader {
public:
    // `object` is null where no probe has a handler.
    Loader(const BpfObject* object, const Plan& plan, const LoaderOptions& options);
    Loader(const Loader&) = delete;
    Loader& operator=(const Loader&) = delete;
    ~Loader();

    // Loads and attaches the sites that the plan has gained. A site that the kernel refuses gets
    // its reason in `skipped`. One in a module that is not loaded is passed over. Ctrl-C is an
    // Interrupted.
    void arm(Plan& plan);
    // Says whether the module had any probes.
    bool disarm_module(const std::string& module);
    // Turns the switch off too. Unless it `waits`, the kernel may finish in the background.
    void disarm_all(bool waits);

    // Loads a variant without attaching it.
    Fd load(const Plan& plan, const PlannedSite& planned, const Code& code, bool for_multi = false);

    // Runs the handler of a BEGIN, END or interval site, once.
    void run_once(const Plan& plan, const PlannedSite& planned);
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
    // Of all that has been loaded, as far as the kernel counts them.
    [[nodiscard]] u64 skipped_hits() const;

private:
    struct Role {
        bool on_entry = false;
        bool for_multi = false;
        auto operator<=>(const Role&) const = default;
    };
    using Programs = std::map<Role, Fd>;
    // By module, so that an unloaded one takes its own with it.
    struct Armed {
        std::map<size_t, Programs> programs;
        std::vector<Fd> links;
    };

    // Sites of one variant, by the address of their entries.
    using Batch = std::map<u64, size_t>;

    [[nodiscard]] const Body* handler_of(const Plan& plan, const PlannedSite& planned) const;
    int program_for(const Plan& plan, const PlannedSite& planned, Role role);
    std::string arm_site(const Plan& plan, size_t index, std::map<size_t, Batch>& batches);
    std::string arm_hook(const Plan& plan, size_t index);
    bool dispatch(const Plan& plan, size_t index, int program);
    // At one of the site's exits, or else at its own address.
    std::string arm_address(const Plan& plan, size_t index, const Exit* exit = nullptr);
    void arm_batch(Plan& plan, std::span<const unsigned long> addresses,
                   std::span<const __u64> sites, const std::function<void(size_t)>& advance);
    static u64 skipped_by_programs(const Armed& armed);
    static u64 skipped_by_links(const Armed& armed);
    void fill_tail_call_tables(const Plan& plan);

    bool verbose_;
    std::string license_;
    AddressBook addresses_;
    std::unique_ptr<ScriptObject> script_;
    RuntimeOptions sizes_;
    Runtime runtime_;
    VariantTypes types_;
    std::optional<CallDispatch> dispatch_;
    std::map<std::string, Armed> armed_;
    size_t next_site_ = 0;
    u64 skipped_hits_ = 0; // of what has been closed
};

} // namespace probec
