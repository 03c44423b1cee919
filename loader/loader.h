// Loads a plan's programs into the kernel and attaches them.
//
// Every program and BPF link is held by a descriptor. Nothing is pinned unless the user asks, so
// the kernel removes it all however this process ends; for the exception, see kprobe_events.h.
// Handlers do nothing until the caller sets probec_state::enabled, after the last attach.
#pragma once

#include "loader/attach/attach_plan.h"
#include "loader/attach/kprobe_events.h"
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

    // vmlinux and its link-time symbol addresses. Both are unset if no site is in the kernel.
    std::shared_ptr<const Target> kernel;
    KernelSymbolLookup linked_symbol;
    MemberLookup member_offset;
    std::vector<Setting> settings;
};

// The sites that the kernel refused to probe, by index in Plan::sites, each with the reason.
using Refusals = std::map<size_t, Reason>;

class Loader {
public:
    // The runtime is sized for `plan` and `points`.
    Loader(const Plan& plan, std::span<const AttachPoint> points, const LoaderOptions& options);
    Loader(const Loader&) = delete;
    Loader& operator=(const Loader&) = delete;
    ~Loader();

    // Loads the programs for `points` and attaches them, leaving out points in modules that are not
    // loaded. Ctrl-C throws Interrupted.
    [[nodiscard]] Refusals attach(std::span<const AttachPoint> points);
    // The sites whose trampolines the kernel refused since the last call. They are not attached.
    std::vector<size_t> take_refused_trampolines() {
        return std::exchange(refused_trampolines_, {});
    }
    // Detaches the sites that share this one's variant.
    void disarm_variant(const PlannedSite& planned);
    [[nodiscard]] bool is_armed(const std::string& module) const { return armed_.contains(module); }
    // Closes the module's BPF links and programs. Returns whether it had any.
    bool disarm_module(const std::string& module);
    // Disables the handlers and closes every BPF link; see close_links() for `waits`.
    void disarm_all(bool waits);

    // Loads a variant without attaching it.
    Fd load(const PlannedSite& planned, const Code& code, const Mechanism& mechanism,
            u32 trampoline_id = 0);

    // Runs the handler of a BEGIN, END or interval site, once.
    void run_once(const PlannedSite& planned);
    struct Program {
        int fd = -1;
        bool on_entry = false; // the program that a return site runs at the function's entry
    };
    // The loaded programs of a site's variant.
    [[nodiscard]] std::vector<Program> programs_of(const PlannedSite& planned) const;

    // In the order of the plan's probes.
    [[nodiscard]] std::deque<ScriptObject>& scripts() { return scripts_; }
    [[nodiscard]] AddressBook& addresses() { return addresses_; }
    [[nodiscard]] Runtime& runtime() { return runtime_; }
    [[nodiscard]] const Runtime& runtime() const { return runtime_; }
    // Hits that the kernel skipped and counted: programs' recursion_misses, and kprobes' misses.
    [[nodiscard]] u64 skipped_hits() const;

private:
    // A variant's programs, keyed by AttachPoint::on_entry, the expected attach type and the
    // trampoline's function.
    using Programs = std::map<std::tuple<bool, bpf_attach_type, u32>, Fd>;
    struct Link {
        Fd fd;
        std::optional<size_t> variant; // none for a keeper's
    };
    // The programs and BPF links of one target, so that those of an unloaded module can be closed.
    struct Armed {
        std::map<size_t, Programs> programs;
        std::vector<Fd> keepers;
        std::vector<Link> links;
    };

    [[nodiscard]] bool fits_runtime(const PlannedSite& planned) const;
    int program_for(const AttachPoint& point);
    bool attach_trampoline(std::span<const AttachPoint> points);
    void attach_or_bisect(std::span<const AttachPoint> points, Refusals& refusals);
    static u64 skipped_by_programs(const Armed& armed);
    static u64 skipped_by_links(const Armed& armed);
    void fill_tail_call_tables(const ScriptObject& script);

    const Plan& plan_;
    bool verbose_;
    AddressBook addresses_;
    std::deque<ScriptObject> scripts_;
    RuntimeOptions sizes_;
    Runtime runtime_;
    std::map<const BpfObject*, VariantTypes> types_; // null is for specs without a handler
    SyscallDispatch dispatch_{runtime_};
    KprobeEvents events_;
    std::map<std::string, Armed> armed_; // by holder_of()
    std::vector<size_t> refused_trampolines_;

    u64 skipped_hits_ = 0; // counted by programs and links that have been closed
};

} // namespace probec
