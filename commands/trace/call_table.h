// The running kernel's system calls: their names, and their arguments' names and types.
#pragma once

#include "commands/trace/rules.h"
#include "output/event.h"
#include "probes/types/btf_types.h"

#include <set>

namespace probec {

struct CallArgument {
    std::string name;
    std::string spelling; // of its type, without const
    ValueTypePtr type;
    ValueTypePtr pointee;    // null unless it is a known type that is copied
    std::string tag;         // the pointee's struct tag, if any
    std::vector<Rule> rules; // the first that applies is used; the last always applies

    // The rule that decides what the BPF program copies.
    [[nodiscard]] const Rule& main_rule() const { return rules.front(); }
};

struct CallSignature {
    Origin origin;
    bool is_compat = false; // a 32-bit (compat) system call
    bool never_returns = false;
    std::vector<CallArgument> arguments;
    Rule result{"", "return"};

    [[nodiscard]] std::optional<size_t> position_of(std::string_view argument) const;
};

class CallTable {
public:
    CallTable();

    // System calls that this kernel has but probec's built-in table lacks. `add` numbers one.
    [[nodiscard]] const std::set<std::string>& unnumbered() const { return unnumbered_; }
    void add(const std::string& name, u32 number);

    // System call names by slot; see PROBEC_CALL_NUMBERS in bpf/shared.h.
    [[nodiscard]] const std::map<u32, std::string>& names() const { return names_; }
    [[nodiscard]] std::optional<u32> slot_of(std::string_view name) const;
    // A call with no tracepoint format gets six hex arguments. An unnamed one is syscall_NUMBER.
    const CallSignature& signature(u32 slot, u32 number);
    const CallSignature& signature(u32 slot);

    // Turns -e lists into a predicate on slots. With none, even unnamed calls are selected.
    std::function<bool(u32)> select(const std::vector<std::string>& lists);
    NamedTypes& types() { return types_; }

private:
    CallSignature describe(const std::string& name, bool is_compat);
    std::set<std::string> names_matching(const std::string& pattern);
    bool is_in_class(std::string_view kind, const std::string& name);

    NamedTypes types_;
    std::map<u32, std::string> names_;
    std::set<std::string> unnumbered_;
    std::map<std::pair<u32, u32>, CallSignature> signatures_;
};

// Whether `name` matches one of the space-separated globs in `list`.
bool in_list(std::string_view list, const std::string& name);
// A system call's name in the kernel's tracepoints, such as "newstat" for "stat".
std::string tracepoint_name_of(const std::string& call);

} // namespace probec
