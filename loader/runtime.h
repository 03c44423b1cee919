#pragma once

#include "common/base/file.h"
#include "loader/bpf/shared.h"
#include "loader/bpf_object.h"
#include "loader/map.h"
#include "loader/ring.h"

#include <functional>

namespace probec {

// Gives the run-time address of one of the kernel's own symbols, if it can be known.
using KernelSymbolLookup = std::function<std::optional<u64>(const std::string&)>;

// The only ones that it is asked for.
constexpr const char* runtime_symbols[] = {"pcpu_hot", "__preempt_count", "__per_cpu_offset"};

// Which tasks the handlers run for. With no command and no `pids`, all but probec.
struct TaskFilter {
    bool follows_command = false;
    std::vector<int> pids;
    std::vector<int> excluded;
    bool follows_children = true;
    bool admits_all = false; // and say in each record whether its task is followed
};

struct StackOptions {
    u32 frames = 0;        // none: no stacks
    u32 copy_bytes = 8192; // of the user stack; none: frame pointers only
};

struct RuntimeOptions {
    TaskFilter tasks;
    StackOptions stacks;
    u32 buffer_bytes = 0;
    u64 payload_bytes = 0;
    u64 scratch_bytes = 0;
    u64 tally_bytes = 0; // of the largest value that is counted
    bool has_returns = false;
    bool has_marks = false;
    bool watches_modules = false;
    bool probes_programs = false;
    bool dispatches_calls = false;
    std::set<std::string> idle_routines; // that nothing will call
    KernelSymbolLookup kernel_symbol;    // empty where no site is in the kernel
};

// The loaded half of bpf/runtime.c: the switch, the filter, the ring buffer and the counters.
class Runtime {
public:
    explicit Runtime(const RuntimeOptions& options);

    [[nodiscard]] const Body& routine(const std::string& name) const { return object_.body(name); }
    // Shared with the kernel, and with a child until it runs its command.
    [[nodiscard]] volatile probec_state& state() const;

    // It wakes the reader only as it fills up. Look at least every few hundredths of a second.
    [[nodiscard]] Ring& ring() { return *ring_; }

    [[nodiscard]] Map tallies() const;
    // Loads a further object that includes the runtime's headers, with the runtime's own maps.
    void load_beside(LibbpfObject& other) const;
    [[nodiscard]] Map call_sites() const;

    // Attaches a program to a raw tracepoint, or to the perf event of one that is "SYSTEM:EVENT".
    void attach(const LibbpfObject& owner, const char* program, const std::string& tracepoint);
    // Closing them detaches all that `attach` has attached.
    std::vector<Fd> take_links() { return std::exchange(links_, {}); }

    // These three go by the hits that the kernel has skipped of those programs.
    [[nodiscard]] u64 skipped_new_tasks() const;
    [[nodiscard]] u64 skipped_hits() const; // apart from those
    // It grows whenever a module may have come or gone.
    [[nodiscard]] u64 module_changes() const;

private:
    void configure(const RuntimeOptions& options);
    void size_maps(const RuntimeOptions& options);
    void follow_tasks(const std::vector<int>& pids);
    void seed(const std::vector<int>& pids);
    [[nodiscard]] u64 skipped_hits_of(const char* program) const;

    LibbpfObject object_;
    probec_config config_{};
    Mapping state_;
    std::unique_ptr<Ring> ring_;
    std::vector<Fd> links_;
    std::vector<int> guests_; // the programs of other objects that are attached
};

} // namespace probec
