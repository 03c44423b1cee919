#pragma once

#include "common/elf/symbols.h"
#include "common/kernel/facts.h"
#include "common/model/reason.h"
#include "probes/code/flow.h"

namespace probec {

// Whether the kernel can single-step the instruction at `address`, in the code that begins at
// `function`.
bool can_step(ElfFile& file, u64 function, u64 address, bool confuses_ordered_loads = false);

// What the tables in vmlinux or a module say about its code: where the kernel patches it, and where
// it refuses a kprobe (check_kprobe_address_safe and within_notrace_func in Linux).
class KernelTables {
public:
    // For a program, which has no such tables.
    explicit KernelTables(HiddenFlow flow = {}) : flow_(std::move(flow)) {}
    KernelTables(ElfFile& file, Symbols& symbols, const KernelFacts& facts);

    [[nodiscard]] const HiddenFlow& hidden_flow() const { return flow_; }
    // Why the kernel would refuse a kprobe at `address`, or Reason::None.
    [[nodiscard]] Reason refusal(u64 address) const;
    // Whether it would refuse a hardware breakpoint too.
    [[nodiscard]] bool forbids_breakpoint(u64 address) const;
    // Whether the running instruction at `address` may be another than the file's.
    [[nodiscard]] bool is_alternative(u64 address) const;
    [[nodiscard]] std::vector<Range> alternatives_in(Range code) const;
    [[nodiscard]] bool is_ftrace_call(u64 address) const;
    // Whether the function tracer calls from there. On arm64, that is not the address that is
    // listed.
    [[nodiscard]] bool is_traced_at(u64 address) const;
    // Whether the function has an ftrace site.
    [[nodiscard]] bool is_traceable(const Symbol& function) const;

private:
    using Reserved = std::pair<u64, Reason::Code>;
    struct Table {
        u64 address = 0;
        Bytes bytes;
    };

    [[nodiscard]] const Arch& arch() const { return *find_arch(file_->machine()); }
    [[nodiscard]] const KernelPort& port() const { return arch().kernel; }
    [[nodiscard]] Table table(const char* section, const char* start, const char* stop) const;
    [[nodiscard]] std::vector<u64> pointers(const Table& from) const;
    [[nodiscard]] size_t entry_size(const Table& from, std::initializer_list<size_t> choices) const;
    [[nodiscard]] std::vector<const Symbol*> family_at(u64 address) const;
    void read_alternatives();
    void add_patched_jump(u64 original, u64 replacement);
    void read_patch_sites();
    void find_fatal_traps(const Table& bugs, size_t entry_size);
    void read_forbidden_ranges();
    [[nodiscard]] bool is_blacklisted(const Symbol& function) const;
    [[nodiscard]] bool kprobe_would_crash(const Symbol& function, u64 address) const;

    ElfFile* file_ = nullptr;
    Symbols* symbols_ = nullptr;
    const KernelFacts* facts_ = nullptr;
    HiddenFlow flow_;
    std::vector<Reserved> reserved_; // unsorted: most runs make too few lookups to repay a sort
    std::vector<bool> may_be_reserved_ = std::vector<bool>(size_t{1} << 19);
    std::vector<std::pair<Range, Reason::Code>> forbidden_;
    std::vector<Range> alternatives_;
    std::vector<u64> blacklist_;
    std::vector<u64> ftrace_sites_;
};

} // namespace probec
