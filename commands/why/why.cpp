#include "commands/commands.h"
#include "commands/tracing/tracer.h"
#include "commands/why/drops.h"
#include "commands/why/failure_watcher.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/running.h"
#include "common/model/errno_names.h"

#include <fmt/core.h>

namespace probec {
namespace {

int explain_drops(const Inspecting<WhyOptions>& given) {
    TraceOptions options = given.trace;
    options.all_tasks = true; // a packet is mostly dropped in an interrupt, in any task
    const Script script = read_drops(given.own);
    Resolver resolver(live_target(script, given.resolver, options));
    Tracer tracer(options);
    Plan plan = plan_script(script, resolver);
    return tracer.run({plan, resolver, *drop_explainer(plan, resolver)});
}

WhyOptions with_error_name(WhyOptions options) {
    std::string& name = options.error;
    name.erase(0, name.starts_with('-') ? 1 : 0);
    std::ranges::transform(name, name.begin(),
                           [](u8 c) { return static_cast<char>(std::toupper(c)); });
    if (const auto number = parse_number(name, 10))
        name = errno_name(*number);
    if (!name.empty() && !errno_number(name))
        fail(fmt::format("there is no error '{}'", name), "name one as in --error EINVAL");
    return options;
}

} // namespace

int why_command(const Inspecting<WhyOptions>& given) {
    if (given.own.explains_drops)
        return explain_drops(given);
    const WhyOptions own = with_error_name(given.own);
    TraceOptions options = given.trace;
    options.waits_for_detach = own.runs_again;
    TraceOptions silent = options;
    silent.output = {};

    const Script script = read_why(own);
    Resolver resolver(live_target(script, given.resolver, options));
    const std::string module = module_name_of(given.resolver.module);
    const bool is_live = options.command.empty() && (own.explains_all || options.pids.empty());
    Explainer explainer(resolver);
    std::optional<FunctionTrace> trace;
    std::vector<Site> tests;
    for (bool is_first_of_two = own.runs_again;; is_first_of_two = false) {
        Tracer tracer(is_first_of_two ? silent : options);
        Plan plan = plan_why(script, resolver, tests);
        if (!trace)
            trace.emplace(options.pids, !options.command.empty(), options.buffer_kib);
        Failures failures(own, explainer, is_live, is_first_of_two);
        const int status = tracer.run(
            {plan, resolver, *failure_watcher({own, plan, module, *trace, explainer, failures})});
        if (!is_first_of_two || !failures.has_any())
            return status;
        tests = failures.tests();
        inform(fmt::format("running it again, with probes on {}", counted(tests.size(), "test")));
    }
}

} // namespace probec
