#include "commands/tracing/live.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/headers.h"
#include "common/kernel/processes.h"
#include "common/kernel/running.h"
#include "common/kernel/version.h"
#include "loader/attach/attach_plan.h"
#include "loader/environment.h"
#include <fmt/ranges.h>

namespace probec {

Traced traced_by(const TraceOptions& options) {
    return {options.pids, options.command.empty() ? "" : options.command[0]};
}

ResolverOptions live_target(const Script& script, const ResolverOptions& given,
                            const TraceOptions& options) {
    ResolverOptions target = target_for(script, given);
    target.traced = traced_by(options);
    std::set<std::string> pmus;
    for (const ScriptSection& section : script.sections)
        if (const char* pmu =
                plain_mechanism(section.spec.trigger, probes_a_program(section.spec, target)).pmu)
            pmus.insert(pmu);
    check_can_trace(pmus);
    if (script.object && !script.object->kernel_headers.empty() &&
        script.object->kernel_headers != kernel_release())
        warn(fmt::format("'{}' was compiled with the headers of {}: what it reads through their "
                         "structs may be wrong here",
                         script.path, script.object->kernel_headers),
             "compile it again for this kernel");
    if (script.object && script.object->kernel_version != 0 && !target.stored &&
        script.object->kernel_version != running_version_code())
        warn(fmt::format("'{}' uses LINUX_VERSION_CODE, which was {} when it was compiled and is "
                         "{} here",
                         script.path, version_text(script.object->kernel_version),
                         version_text(running_version_code())),
             "compile it again for this kernel");
    return target;
}

Script read_live_script(const ScriptOptions& options) {
    const std::string named = options.resolver.compiler.kernel_headers.value_or("");
    if (!named.empty() && !options.input.ends_with(".o"))
        if (const KernelHeaders headers = kernel_headers_in(named, host_arch());
            !headers.directories.empty() && headers.release != kernel_release())
            fail(fmt::format("the headers in '{}' are for {}, not {}", named, headers.release,
                             kernel_release()),
                 "they would give wrong values; name this kernel's, or use vmlinux.h");
    return read_script(options);
}

std::vector<int> readers_to_leave_out(const TraceOptions& options, bool spares_parents) {
    const std::string& recording = options.output.recording;
    if (!options.traces_everything() || (!recording.empty() && recording != "-"))
        return {};
    std::vector<int> pids = output_readers();
    std::erase_if(pids, [&](int pid) {
        return spares_parents && is_ancestor(pid) && pid != terminal_ancestor();
    });
    if (!pids.empty())
        inform(fmt::format(
            "leaving out what reads this output, PID {}; write to a file to see that too",
            fmt::join(pids, ", ")));
    return pids;
}

} // namespace probec
