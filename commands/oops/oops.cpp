#include "commands/commands.h"
#include "commands/oops/oops_text.h"
#include "commands/planning/compile_source.h"
#include "commands/planning/starter_script.h"
#include "common/base/output.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/running.h"
#include "output/json.h"
#include "probes/crash_frames.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

struct ExplainedFrame {
    OopsFrame given;
    CrashFrames found;
};

std::string name_of_frame(const OopsFrame& frame) {
    return fmt::format("{}{}+{:#x}{}", frame.is_reliable ? "" : "? ", frame.symbol, frame.offset,
                       frame.module.empty() ? "" : " [" + frame.module + ']');
}

std::string frame_text(const ExplainedFrame& frame, const Arch& arch) {
    if (frame.found.frames.empty())
        return printable(
                   fmt::format("{:48} ({})", name_of_frame(frame.given), frame.found.problem)) +
               '\n';
    std::string text;
    for (const CrashFrame& call : frame.found.frames) {
        text += printable(fmt::format("{:48} {}:{}",
                                      call.is_inlined ? (frame.given.is_reliable ? "" : "? ") +
                                                            call.function + " (inlined)"
                                                      : name_of_frame(frame.given),
                                      call.file, call.line)) +
                '\n';
        for (const auto& [variable, value] : call.variables)
            text += fmt::format("    {} = {}  from {}\n", printable(variable.name),
                                to_text(scalar_value(*variable.type, value)),
                                to_text(*variable.location, arch));
    }
    return text;
}

std::string frame_json(const ExplainedFrame& frame, const Arch& arch) {
    std::string text;
    for (const CrashFrame& call :
         frame.found.frames.empty() ? std::vector<CrashFrame>(1) : frame.found.frames) {
        Value::Members variables;
        Value::Members locations;
        for (const auto& [variable, value] : call.variables) {
            variables.push_back({variable.name, scalar_value(*variable.type, value)});
            locations.push_back({variable.name, word(to_text(*variable.location, arch))});
        }
        text += json_line({{"symbol", word(frame.given.symbol)},
                           {"offset", {frame.given.offset}},
                           {"module", optional_word(frame.given.module)},
                           {"reliable", {frame.given.is_reliable}},
                           {"function", optional_word(call.function)},
                           {"file", optional_word(call.file)},
                           {"line", call.line != 0 ? Value{call.line} : Value{}},
                           {"inlined", {call.is_inlined}},
                           {"variables", {std::move(variables)}},
                           {"locations", {std::move(locations)}},
                           {"problem", optional_word(frame.found.problem)}});
    }
    return text;
}

// For the innermost line that is not a header's or, if that has no site, the function that it is
// in.
std::string script_for_frame(const ExplainedFrame& frame, Resolver& resolver,
                             ResolverOptions target) {
    const auto& calls = frame.found.frames;
    const CrashFrame& own = *std::ranges::find_if(calls, [](const CrashFrame& call) {
        return !call.is_inlined || !call.file.ends_with(".h");
    });
    if (frame.given.module != module_name_of(target.module))
        target.module = frame.given.module;
    std::vector<std::string> points;
    constexpr u64 longest_statement = 24;
    points.reserve(longest_statement + 1);
    for (u64 back = 0; back < std::min(longest_statement, own.line); back++)
        points.push_back(fmt::format("{}:{}", own.file, own.line - back));
    points.push_back(own.function);
    for (const std::string& point : points)
        try {
            Spec spec = parse_spec(point, SpecSource::CommandLine);
            spec.module = target.module.empty() ? "vmlinux" : target.module;
            if (std::ranges::all_of(resolver.resolve(spec).sites,
                                    [](const Site& site) { return bool(site.skipped); }))
                continue;
            spec.module = target.module;
            return probe_script(spec, resolver, target);
        } catch (const Error&) {
            continue;
        }
    return "";
}

} // namespace

int explain_oops_command(const ExplainOptions& options) {
    const ResolverOptions target = with_build_tree(options.script.resolver);
    Resolver resolver(target);
    const Arch& arch = *resolver.kernel()->arch;
    const Oops oops = parse_oops(read_input(options.oops), arch);
    if (oops.frames.empty())
        fail(fmt::format("'{}' has no stack trace", options.oops),
             "give the kernel's lines such as 'vfs_read+0x9d/0x340'");
    if (!oops.release.empty() && oops.release != resolver.kernel_release())
        fail(fmt::format("this is from Linux {}, and the kernel's image is of {}", oops.release,
                         resolver.kernel_release()),
             "name the vmlinux of the kernel that printed it with -k");
    CrashReader reader(resolver);
    std::vector<ExplainedFrame> frames;
    std::string text;
    for (const OopsFrame& frame : oops.frames) {
        CrashPlace place{frame.symbol, frame.offset, frame.size, frame.module, frame.is_exact};
        for (const auto& [number, value] : frame.registers)
            place.registers[number] = {value, 64};
        frames.push_back({frame, reader.frames_at(place)});
        text += (options.json ? frame_json : frame_text)(frames.back(), arch);
    }
    if (std::ranges::all_of(frames,
                            [](const ExplainedFrame& one) { return one.found.frames.empty(); }))
        fail(fmt::format("{}: {}", name_of_frame(frames[0].given), frames[0].found.problem),
             "name the vmlinux of the kernel that printed it with -k");
    if (std::ranges::any_of(frames,
                            [](const ExplainedFrame& one) { return one.found.is_of_other_build; }))
        warn("some functions differ, so this is from another build and the other lines may be "
             "wrong too",
             "name that build's vmlinux with -k, and its module with -m");
    // The spot is the instruction that trapped or, in a bare stack trace, the caller of
    // dump_stack().
    const bool has_trap = std::ranges::any_of(oops.frames, &OopsFrame::is_exact);
    std::string script;
    bool is_past_trap = !has_trap;
    for (const ExplainedFrame& frame : frames)
        if (is_past_trap |= frame.given.is_exact;
            script.empty() && is_past_trap && frame.given.is_reliable &&
            !frame.found.frames.empty() && frame.given.symbol.find("_stack") == npos)
            script = script_for_frame(frame, resolver, target);
    if (!script.empty())
        text += options.json ? json_line({{"script", {Value::Text{script}}}})
                             : "\nA script that probes the spot:\n\n" + script;
    print(text);
    return 0;
}

} // namespace probec
