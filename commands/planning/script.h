// From what the user named to a plan: the steps that every command shares.
#pragma once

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

    [[nodiscard]] const BpfObject* bpf_object() const { return object ? &*object : nullptr; }
};

// Compiles the input if it is C, and parses every spec.
Script read_script(const ScriptOptions& options);
// `options`, with the sites that the script's object has stored.
ResolverOptions target_for(const Script& script, ResolverOptions options);
Plan plan_script(const Script& script, Resolver& resolver);

// Shows a spec from the command line in any error from `step`.
void showing_spec(const Spec& spec, const std::function<void()>& step);
// Parses a spec from the command line, and shows it in any error from `use`.
void with_spec(const std::string& text, const std::function<void(const Spec&)>& use);

} // namespace probec
