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

// The only symbols that the runtime looks up with a KernelSymbolLookup.
constexpr const char* runtime_symbols[] = {"pcpu_hot", "__preempt_count", "__per_cpu_offset"};

// Which tasks the handlers run for. With no command and no `pids`, all but probec.
struct TaskFilter {
    bool follows_command = false;
    std::vector<int> pids;
    std::vector<int> excluded;
    bool follows_children = true;
    bool admits_all = false; // trace all tasks, and set is_followed in each record
};

struct StackOptions {
    u32 frames = 0;        // 0: no stacks
    u32 copy_bytes = 8192; // of the user stack, for DWARF unwinding; 0: frame pointers only
};

// The offset of a struct's member, in the kernel's DWARF.
using MemberLookup = std::function<std::optional<u64>(const char* structure, const char* member)>;

// The same from the running kernel's BTF, or without that from `in_dwarf`.
std::optional<u64> find_member(const MemberLookup& in_dwarf, const char* structure,
                               const char* member);
// Where a task says that its system call is a 32-bit one.
std::optional<probec_narrow_flag> narrow_call_flag(const MemberLookup& in_dwarf = {});

struct RuntimeOptions {
    TaskFilter tasks;
    StackOptions stacks;
    u32 buffer_bytes = 0;
    u64 payload_bytes = 0;
    u64 scratch_bytes = 0;
    u64 tally_bytes = 0; // size of the largest --count or --hist value
    u32 sampled_probes = 0;
    bool has_returns = false;
    bool reads_thread_pointer = false;
    bool has_marks = false;
    bool holds_records = false;
    bool has_keepers = false;
    std::set<u64> sections; // the IDs in all Op::Section nodes
    bool watches_modules = false;
    bool probes_programs = false;
    bool dispatches_calls = false;
    std::set<std::string> idle_routines; // routines that no variant calls, so not loaded
    KernelSymbolLookup kernel_symbol;    // empty where no site is in the kernel
    MemberLookup member_offset;          // for a kernel without BTF; may be empty
};

// Loads and owns bpf/runtime.c: the enable flag, task filter, ring buffer and loss counters.
class Runtime {
public:
    explicit Runtime(const RuntimeOptions& options);

    [[nodiscard]] const Body& routine(const std::string& name) const { return object_.body(name); }
    // The runtime's mmapped .bss, shared with the BPF programs, and with a child until it execs.
    [[nodiscard]] volatile probec_state& state() const;

    // BPF programs wake the reader only as the ring buffer fills, so poll it every few tens of ms.
    [[nodiscard]] Ring& ring() { return *ring_; }

    [[nodiscard]] Map tallies() const;
    [[nodiscard]] Map marks() const;
    // Loads another object that includes the runtime's headers, sharing the maps that both have.
    void load_sharing_maps(LibbpfObject& other) const;
    [[nodiscard]] Map call_sites() const;
    [[nodiscard]] const MemberLookup& dwarf_members() const { return dwarf_members_; }

    // Attaches `program` to a raw tracepoint, or through a perf event if given "SYSTEM:EVENT".
    void attach(const LibbpfObject& owner, const char* program, const std::string& tracepoint);
    // Keeps another BPF link, to be closed with these.
    void adopt(Fd link) { links_.push_back(std::move(link)); }
    // Hands over the BPF links that `attach` made. Closing them detaches the programs.
    std::vector<Fd> take_links() { return std::exchange(links_, {}); }

    // recursion_misses of the task_newtask programs: forks that the task filter did not see.
    [[nodiscard]] u64 skipped_new_tasks() const;
    [[nodiscard]] u64 skipped_hits() const; // recursion_misses of the other attached programs
    // A counter that grows whenever a module may have been loaded or unloaded.
    [[nodiscard]] u64 module_changes() const;

private:
    void configure(const RuntimeOptions& options);
    void size_maps(const RuntimeOptions& options);
    void follow_tasks(const std::vector<int>& pids);
    void seed(const std::vector<int>& pids);
    [[nodiscard]] u64 skipped_hits_of(const char* program) const;

    LibbpfObject object_;
    probec_config config_{};
    MemberLookup dwarf_members_;
    Mapping state_;
    std::unique_ptr<Ring> ring_;
    std::vector<Fd> links_;
    std::vector<int> guests_; // attached programs that belong to other objects
};

} // namespace probec
