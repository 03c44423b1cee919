// The steps that every command shares to turn a script or specs into a plan.
#pragma once

#include "commands/planning/early_search.h"
#include "commands/planning/options.h"
#include "compiler/object/object.h"
#include "prologue/plan.h"

#include <functional>

namespace probec {

struct ScriptSection {
    Spec spec;
    std::optional<Handler> handler;
    Filter filter;
    Sink sink;
};

struct Script {
    std::string path;
    std::string source; // empty for an object
    std::optional<BpfObject> object;
    std::vector<ScriptSection> sections;
    std::shared_ptr<EarlySearch> search; // null unless the script was compiled

    [[nodiscard]] const BpfObject* bpf_object() const { return object ? &*object : nullptr; }
};

// Compiles the input if it is C, and parses every spec.
Script read_script(const ScriptOptions& options);
// Returns `options` with the sites that `compile --resolve` stored in the script's object, if any.
ResolverOptions target_for(const Script& script, ResolverOptions options);
// The plan points to the script's object, which must therefore stay where it is.
void add_script(Plan& plan, const Script& script, Resolver& resolver);
Plan plan_script(const Script& script, Resolver& resolver);

// Runs `step`. An Error from it is shown with a caret in the text of the command-line `spec`.
void showing_spec(const Spec& spec, const std::function<void()>& step);
// Parses a command-line spec and calls `use` on it, showing errors as showing_spec() does.
void with_spec(const std::string& text, const std::function<void(const Spec&)>& use);

} // namespace probec
