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
    std::string tag;         // the pointee's, if it is a struct
    std::vector<Rule> rules; // the first that applies counts; the last always does

    // The one that decides what is copied.
    [[nodiscard]] const Rule& main_rule() const { return rules.front(); }
};

struct CallSignature {
    Origin origin;
    bool is_narrow = false; // a 32-bit call
    bool never_returns = false;
    std::vector<CallArgument> arguments;
    Rule result{"", "return"};

    [[nodiscard]] std::optional<size_t> position_of(std::string_view argument) const;
};

class CallTable {
public:
    CallTable();

    // The calls of this kernel that probec has no number for. `add` gives one its number.
    [[nodiscard]] const std::set<std::string>& unnumbered() const { return unnumbered_; }
    void add(const std::string& name, u32 number);

    // By slot, as in bpf/shared.h.
    [[nodiscard]] const std::map<u32, std::string>& names() const { return names_; }
    [[nodiscard]] std::optional<u32> slot_of(std::string_view name) const;
    // A call without a name or a format has six arguments in hex. `number` names it then.
    const CallSignature& signature(u32 slot, u32 number);
    const CallSignature& signature(u32 slot);

    // Each list is as for -e. With none, all calls are selected, also those without a name.
    std::function<bool(u32)> select(const std::vector<std::string>& lists);
    NamedTypes& types() { return types_; }

private:
    CallSignature describe(const std::string& name, bool is_narrow);
    std::set<std::string> names_matching(const std::string& pattern);
    bool is_in_class(std::string_view kind, const std::string& name);

    NamedTypes types_;
    std::map<u32, std::string> names_;
    std::set<std::string> unnumbered_;
    std::map<std::pair<u32, u32>, CallSignature> signatures_;
};

// Whether `name` matches one of the globs between the spaces of `list`.
bool in_list(std::string_view list, const std::string& name);
// As the kernel's tracepoints have it: "newstat" for "stat".
std::string tracepoint_name_of(const std::string& call);

} // namespace probec
