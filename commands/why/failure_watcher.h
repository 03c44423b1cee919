// One run of `why`: it finds the calls that fail, and collects their steps.
#pragma once

#include "commands/planning/script.h"
#include "commands/tracing/client.h"
#include "commands/why/failures.h"
#include "loader/function_trace.h"

namespace probec {

// The section for the function of `why FUNC`, if there is one.
Script read_why(const WhyOptions& options);
// Its probe, and then one on `tests`.
Plan plan_why(const Script& script, Resolver& resolver, std::vector<Site> tests);

struct WhyRun {
    const WhyOptions& options;
    const Plan& plan;
    const std::string& module; // the one whose results are probed too
    FunctionTrace& trace;
    Explainer& explainer;
    Failures& failures;
};

std::unique_ptr<Client> failure_watcher(const WhyRun& run);

} // namespace probec
