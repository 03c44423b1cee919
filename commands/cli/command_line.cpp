#include "commands/cli/self_description.h"
#include "commands/commands.h"
#include "commands/tracing/terms.h"
#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/model/limits.h"

#include <CLI/CLI.hpp>

namespace probec {
namespace {

using Layout = OutputOptions::Layout;

constexpr int usage_status = 2;
constexpr i64 unbounded = std::numeric_limits<i64>::max();
constexpr i64 longest_interval_ms = 86'400'000;

// Adds an option that can be repeated, and takes one value each time.
template <typename T>
CLI::Option* add_repeated(CLI::App& app, const char* name, std::vector<T>& values, const char* type,
                          const char* help) {
    return app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

template <typename T>
CLI::Option* add_number(CLI::App& app, const char* name, T& value, const char* type, i64 least,
                        i64 most, const char* help) {
    return app.add_option(name, value, help)
        ->type_name(type)
        ->check(CLI::Range(least, most).description(""));
}

CLI::Option* add_pids(CLI::App& app, const char* name, std::vector<int>& pids, const char* help) {
    return add_repeated(app, name, pids, "PID,...", help)
        ->delimiter(',')
        ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
}

// Adds an output layout flag, mutually exclusive with the output options added before it.
void add_layout(CLI::App& app, const char* name, OutputOptions& options, Layout layout,
                const char* help) {
    CLI::Option* flag =
        app.add_flag_callback(name, [&options, layout] { options.layout = layout; }, help);
    for (const char* other : {"--json", "--folded", "--text", "--perfetto", "--output"})
        if (CLI::Option* found = app.get_option_no_throw(other); found != nullptr && found != flag)
            flag->excludes(found);
}

void add_terms(CLI::App& app, const char* name, const char* type, const std::string& prefix,
               TraceOptions& options, const char* help) {
    const auto apply = [&options, prefix](const std::vector<std::string>& values) {
        for (const std::string& value : values)
            apply_terms(prefix + value, options);
    };
    app.add_option_function<std::vector<std::string>>(name, apply, help)
        ->type_name(type)
        ->allow_extra_args(false);
}

void add_target_options(CLI::App& app, ResolverOptions& options) {
    app.add_option("-k,--kernel", options.kernel, "The kernel's image (default: the running one's)")
        ->type_name("VMLINUX");
    auto* program = app.add_option("-x,--exec", options.program, "Probe this program or library")
                        ->type_name("FILE");
    app.add_option("-m,--module", options.module, "Probe this module, by name or path")
        ->type_name("MODULE")
        ->excludes(program);
    add_repeated(app, "--source", options.source_roots, "DIR",
                 "A source tree, for patches, patterns and --lines");
    app.add_flag_callback(
        "--no-cache", [&] { options.uses_cache = false; },
        "Neither use nor keep what earlier runs found");
    app.add_flag_callback("--timings", enable_timings, "Print how long each step takes");
}

void add_script_options(CLI::App& app, ScriptOptions& options) {
    add_repeated(app, "-D", options.resolver.compiler.defines, "NAME[=VALUE]", "Define a macro");
    add_repeated(app, "-I", options.resolver.compiler.include_directories, "DIR",
                 "Look for headers here");
    add_repeated(app, "--clang-opt", options.resolver.compiler.clang_options, "OPTION",
                 "Give Clang's front end an option");
    app.add_option_function<std::string>(
           "--kernel-headers",
           [&](const std::string& path) { options.resolver.compiler.kernel_headers = path; },
           "The kernel's build tree or folder of headers; '' for none")
        ->type_name("DIR");
    add_target_options(app, options.resolver);
}

void add_string_size(CLI::App& app, ResolverOptions& options) {
    add_number(app, "--string-size", options.string_bytes, "BYTES", 1, limits::string_bytes,
               "Copy this much of a string (default: 255)");
}

void add_spec_options(CLI::App& app, ScriptOptions& options) {
    add_repeated(app, "-e,--event", options.specs, "SPEC",
                 "A spec to record without a handler; may be repeated");
    app.add_option("--if", options.condition, "Keep only the hits for which this holds")
        ->type_name("CONDITION");
    add_string_size(app, options.resolver);
    auto* to_ftrace = app.add_flag("--ftrace", options.to_ftrace,
                                   "Write events to the kernel's trace buffer instead");
    for (const auto& [kind, help] : {std::pair(PROBEC_TALLY_COUNT, "Count the hits by this value"),
                                     {PROBEC_TALLY_HISTOGRAM, "Draw a histogram of this value"},
                                     {PROBEC_TALLY_SUM, "Add up this value"},
                                     {PROBEC_TALLY_AVERAGE, "Show the mean of this value"},
                                     {PROBEC_TALLY_MINIMUM, "Show the least of this value"},
                                     {PROBEC_TALLY_MAXIMUM, "Show the greatest of this value"}}) {
        const auto add = [&options, own = kind](const std::vector<std::string>& values) {
            for (const std::string& value : values)
                options.tallies.emplace_back(own, value);
        };
        app.add_option_function<std::vector<std::string>>(option_of(kind), add, help)
            ->type_name("EXPRESSION")
            ->allow_extra_args(false)
            ->excludes(to_ftrace);
    }
    add_repeated(app, "--by", options.groups, "EXPRESSION,...",
                 "Do that for each distinct value of these; alone, count the hits")
        ->excludes(to_ftrace);
    add_number(app, "--sample", options.sample_period, "N", 1, std::numeric_limits<i32>::max(),
               "Keep one hit in N, in the kernel");
    add_repeated(app, "--only", options.programs.only, "PROGRAM,...",
                 "Run only these programs of the script")
        ->delimiter(',');
    add_repeated(app, "--skip", options.programs.skipped, "PROGRAM,...", "Leave out these programs")
        ->delimiter(',');
    add_repeated(app, "--attach", options.programs.attachments, "PROGRAM=POINT",
                 "Give a program in one of libbpf's sections this target");
    add_script_options(app, options);
}

void add_settings(CLI::App& app, std::vector<Setting>& settings) {
    const auto add = [&settings](const std::vector<std::string>& values) {
        for (const std::string& value : values) {
            const size_t equals = value.find('=');
            if (equals == npos)
                throw CLI::ValidationError("--set takes NAME=VALUE");
            settings.push_back(
                {std::string(trim(value.substr(0, equals))), value.substr(equals + 1)});
        }
    };
    app.add_option_function<std::vector<std::string>>(
           "--set", add, "Set a script's global, or a size such as MAP.max_entries")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
}

void add_mechanism(CLI::App& app, MechanismChoice& choice) {
    static const std::map<std::string, MechanismChoice> choices{
        {"auto", MechanismChoice::Auto},
        {"trampoline", MechanismChoice::Trampoline},
        {"fentry", MechanismChoice::Trampoline},
        {"kprobe-multi", MechanismChoice::KprobeMulti},
        {"kprobe", MechanismChoice::Kprobe}};
    choice = MechanismChoice::Auto;
    app.add_option_function<std::string>(
           "--mechanism", [&](const std::string& name) { choice = choices.at(name); },
           "How to attach, where a site allows it: auto, trampoline, kprobe-multi or kprobe")
        ->type_name("NAME")
        ->envname("PROBEC_MECHANISM")
        ->check(CLI::IsMember(choices).description(""));
}

// Whom to trace and for how long.
void add_workload_options(CLI::App& app, TraceOptions& options, bool with_all = true) {
    app.footer(
        "After --, a command to trace with its descendants. It starts once the probes are live.");
    auto* pids =
        add_pids(app, "-p,--pid", options.pids, "Trace these processes and their descendants");
    if (with_all)
        app.add_flag("-a,--all", options.all_tasks, "Trace every task, even with a command")
            ->excludes(pids);
    add_number(app, "--max-events", options.output.max_events, "N", 1, unbounded,
               "Stop after this many events");
    app.add_option("--duration", options.duration, "Stop after this long")
        ->type_name("SECONDS")
        ->check(CLI::Range(1e-6, 1e9).description(""));
    app.add_option("-o,--output", options.output.recording,
                   "Record to this file, for 'probec script'")
        ->type_name("FILE");
    add_layout(app, "--json", options.output, Layout::Json, "Print one JSON object a line");
    app.add_flag("-v,--verbose", options.verbose,
                 "Show the verifier's whole log and every skipped site");
}

void add_trace_options(CLI::App& app, TraceOptions& options) {
    add_workload_options(app, options);
    add_pids(app, "--filter-pids", options.filtered_pids, "Leave out these processes or threads");
    app.add_flag_callback(
        "--no-inherit", [&] { options.follows_children = false; },
        "Do not follow new processes and threads");
    add_number(app, "--buffer-size", options.buffer_kib, "KIB", 4, 1 << 20,
               "The event buffer's size (default: 8192, and 32768 with stacks or for 'trace')");
    add_number(app, "--max-stack", options.stacks.frames, "N", 0, limits::stack_frames,
               "Show so many frames of the kernel's and the user's stack");
    add_terms(app, "--call-graph", "dwarf|fp", "call-graph=", options,
              "Show whole stacks, unwound in this way");
    add_layout(app, "--folded", options.output, Layout::Folded,
               "Print stacks for flame graph tools, at the end");
}

void complete(TraceOptions& options) {
    if (!options.pids.empty() && !options.command.empty())
        throw CLI::ValidationError("give either -p or a command, not both");
    if (options.output.layout == Layout::Folded && options.stacks.frames == 0)
        options.stacks.frames = limits::stack_frames;
}

void require_input(const ScriptOptions& options) {
    if (options.input.empty() && options.specs.empty())
        throw CLI::ValidationError("give a script, an object, or a spec with -e");
}

// -I is an include directory, or an interval in ms if it is a number and no such directory exists.
void take_interval(ScriptOptions& script, TraceOptions& trace) {
    std::erase_if(script.resolver.compiler.include_directories, [&](const std::string& value) {
        const auto number = is_directory(value) ? std::nullopt : parse_number(value, 10);
        if (number && (*number == 0 || *number > longest_interval_ms))
            throw CLI::ValidationError("-I takes a folder, or 1 to 86400000 milliseconds");
        trace.interval_ms = number.value_or(trace.interval_ms);
        return number.has_value();
    });
}

void add_run(CLI::App& app, RunOptions& options, int& status) {
    CLI::App& run = *app.add_subcommand("run", "Run a script and print its events");
    TraceOptions& trace = options.trace;
    run.add_option(
        "script", options.script.input,
        "SCRIPT.c, OBJECT.o or a patch, with perf's /TERMS/ if any; - is standard input");
    run.add_option("more", options.further_scripts, "Further scripts, to run on the same timeline");
    add_spec_options(run, options.script);
    add_settings(run, trace.settings);
    add_repeated(run, "--event-type", options.script.event_types, "[MAP=]TYPE",
                 "Print the records of the script's own buffers as this type");
    add_trace_options(run, trace);
    add_number(run, "--interval", trace.interval_ms, "MS", 1, longest_interval_ms,
               "Print the summaries this often; also as -I MS");
    run.add_flag_function(
        "--summary,!--no-summary", [&](i64 count) { trace.shows_maps = count > 0; },
        "Print the script's maps and globals on standard output, or not at all");
    add_terms(run, "--map", "NAME.value[N]=V", "map:", trace,
              "Fill in a map, as perf's map: terms do");
    run.add_option("--pin", trace.pin_directory,
                   "Pin the script's maps here, or use those that are")
        ->type_name("DIR");
    const auto count_events = [&](const std::vector<std::string>& events) {
        options.stat.emplace().events = events;
    };
    run.add_flag_callback(
        "--stat", [count_events] { count_events({}); },
        "Report the runs and the cost of each variant");
    run.add_option_function<std::vector<std::string>>("--stat-events", count_events,
                                                      "As --stat, counting these events")
        ->type_name("EVENT,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    run.add_flag("--watch", options.reloads, "Reload the script each time that it is saved")
        ->excludes("--stat", "--stat-events");
    add_mechanism(run, trace.mechanism);
    run.add_option("--max-overhead", trace.max_overhead,
                   "Switch off the hottest sites if the handlers take more of all CPU time")
        ->type_name("PERCENT")
        ->transform([](const std::string& text) { return text.substr(0, text.find('%')); })
        ->check(CLI::Range(0.01, 100.0).description(""));
    auto* last =
        add_number(run, "--last", trace.output.keep_last, "N", 1, 10'000'000,
                   "Keep only the latest events, and print them at a --trigger and at the end")
            ->excludes("--ftrace", "--max-events", "--count", "--hist", "--sum", "--avg", "--min",
                       "--max", "--by");
    add_repeated(run, "--trigger", options.script.triggers, "SPEC",
                 "Print those each time that this fires")
        ->needs(last);
    run.get_option("--ftrace")
        ->excludes("--output", "--json", "--folded", "--max-stack", "--max-events");
    run.get_option("--folded")
        ->excludes("--count", "--hist", "--sum", "--avg", "--min", "--max", "--by");
    run.callback([&] {
        require_input(options.script);
        take_interval(options.script, trace);
        complete(trace);
        trace.reports_mechanism = trace.mechanism != MechanismChoice::Auto;
        status = run_command(options);
    });
}

void add_trace(CLI::App& app, CallTraceOptions& options, int& status) {
    CLI::App& trace =
        *app.add_subcommand("trace", "Print system calls with their arguments and results");
    CallOptions& calls = options.calls;
    add_repeated(
        trace, "-e,--event", options.script.specs, "CALLS",
        "Names, globs and classes such as %file, all but those after a '!'; or a script or a spec");
    add_number(trace, "-s,--string-size", calls.string_bytes, "BYTES", 1, limits::string_bytes,
               "Show this much of a buffer (default: 32); paths are always whole");
    trace.add_flag("-y,--paths", calls.shows_paths, "Show the path of each descriptor");
    trace.add_flag_function(
        "--signals,!--no-signals", [&](i64 count) { calls.shows_signals = count > 0; },
        "Show the signals that are delivered, or not (default: with all calls, in text)");
    trace.add_flag("--failure", calls.only_failures, "Show only the calls that fail");
    trace
        .add_option("--min-duration", calls.least_milliseconds,
                    "Show only the calls that take this long")
        ->type_name("MS")
        ->check(CLI::Range(0.0, 1e9).description(""));
    auto* both = trace.add_flag("--with-summary", calls.counts,
                                "Print the calls, and their totals at the end");
    trace
        .add_flag_callback(
            "--summary", [&] { calls.prints = !(calls.counts = true); }, "Print only the totals")
        ->excludes(both);
    add_trace_options(trace, options.trace);
    add_number(trace, "--interval", options.trace.interval_ms, "MS", 1, longest_interval_ms,
               "Print the summaries this often");
    add_script_options(trace, options.script);
    trace.callback([&] {
        take_interval(options.script, options.trace);
        complete(options.trace);
        status = trace_command(options);
    });
}

void add_snoop(CLI::App& app, Inspecting<SnoopOptions>& options, int& status) {
    CLI::App& snoop =
        *app.add_subcommand("snoop", "Print calls of functions, with the structs that they get");
    SnoopOptions& own = options.own;
    snoop.add_option("functions", own.functions, "FUNC, or 'FUNC ARGUMENT...' to pick members")
        ->required();
    snoop
        .add_option("--if", own.condition,
                    "Show only the first function's calls for which this holds")
        ->type_name("CONDITION");
    snoop
        .add_option("--under", own.under, "Show only this function's calls, and those beneath them")
        ->type_name("FUNC");
    add_number(snoop, "--depth", own.depth, "N", 0, 8,
               "Follow pointers so many times (default: 1)");
    snoop.add_flag("--zeros,!--no-zeros", own.shows_zeros, "Show the members that are zero too");
    snoop.add_flag("--diff", own.shows_changes, "Show the members that changed during the call");
    snoop.add_flag("--lines", own.shows_lines,
                   "Show the first function's lines as they run, with the locals that change");
    add_number(snoop, "--calls", own.call_depth, "N", 1, 16,
               "Show the calls beneath the function, to this depth")
        ->excludes("--under", "--lines");
    add_repeated(snoop, "--exclude", own.excluded, "GLOB,...",
                 "Leave out these callees, and all beneath them")
        ->delimiter(',');
    snoop.add_flag("--with-noise", own.shows_noise,
                   "Keep locks, RCU and the like among the callees");
    snoop.add_option("--html", options.trace.output.page, "Also write a page that draws the calls")
        ->type_name("FILE");
    add_string_size(snoop, options.resolver);
    add_trace_options(snoop, options.trace);
    add_layout(snoop, "--perfetto", options.trace.output, Layout::Perfetto,
               "Print a trace that Perfetto opens");
    add_target_options(snoop, options.resolver);
    snoop.callback([&] {
        if (own.call_depth != 0 && own.functions.size() != 1)
            throw CLI::ValidationError("--calls takes one function");
        if (own.call_depth == 0 && !own.shows_lines && (own.shows_noise || !own.excluded.empty()))
            throw CLI::ValidationError("--exclude and --with-noise need --calls or --lines");
        complete(options.trace);
        status = snoop_command(options);
    });
}

void add_watch(CLI::App& app, Inspecting<WatchOptions>& options, int& status) {
    CLI::App& watch = *app.add_subcommand("watch", "Follow the fields of each object of a type");
    WatchOptions& own = options.own;
    watch.add_option("struct", own.structure, "The struct's name");
    add_repeated(watch, "--fields", own.fields, "FIELD,...", "Its members, as in a,b.c")
        ->delimiter(',');
    add_repeated(watch, "--functions", own.functions, "GLOB,...",
                 "Probe only the functions that match")
        ->delimiter(',');
    watch.add_option("--file", own.file, "Probe only the functions of this source file")
        ->type_name("FILE");
    add_repeated(watch, "--names", own.names, "FIELD=ENUMERATOR",
                 "Name a field's values by the enum that has this one");
    add_number(watch, "--max-sites", own.most_sites, "N", 1, limits::sites,
               "Refuse more functions than this (default: 300)");
    watch.add_option("--html", own.html, "Also write a page with timelines and plots")
        ->type_name("FILE");
    auto* writes =
        add_repeated(watch, "--writes", own.writes, "EXPRESSION",
                     "Report each write to this variable or member, from a hardware watchpoint")
            ->excludes("struct", "--fields", "--functions", "--file", "--names", "--max-sites",
                       "--html");
    auto* from =
        watch.add_option("--from", own.from, "Take the object for --writes from this probe's hits")
            ->type_name("SPEC")
            ->needs(writes);
    watch.add_option("--if", own.condition, "Only from the hits for which this holds")
        ->type_name("CONDITION")
        ->needs(from);
    watch.add_option("--until", own.until, "End the watch when this probe fires")
        ->type_name("SPEC")
        ->needs(writes);
    add_trace_options(watch, options.trace);
    add_target_options(watch, options.resolver);
    watch.get_option("--exec")->excludes(writes);
    watch.callback([&] {
        if (own.writes.empty() && (own.structure.empty() || own.fields.empty()))
            throw CLI::ValidationError("give a struct and its --fields, or --writes");
        complete(options.trace);
        status = own.writes.empty() ? watch_command(options) : watch_writes_command(options);
    });
}

void add_why(CLI::App& app, Inspecting<WhyOptions>& options, int& status) {
    CLI::App& why =
        *app.add_subcommand("why", "Show where a failed call's error was made, and why");
    WhyOptions& own = options.own;
    TraceOptions& trace = options.trace;
    auto* function = why.add_option("function", own.function,
                                    "Explain this function's failures, and not system calls'");
    auto* calls = add_repeated(why, "-e,--event", own.system_calls, "CALLS",
                               "Only these system calls, as for 'trace'")
                      ->excludes(function);
    auto* error = why.add_option("--error", own.error, "Only the calls that fail with this error")
                      ->type_name("NAME");
    why.add_option("--if", own.condition,
                   "Only the function's calls, or the drops, for which this holds")
        ->type_name("CONDITION");
    why.add_flag("--all", own.explains_all, "Explain each failure, and not just the last");
    auto* again = why.add_flag("--again", own.runs_again,
                               "Run the command twice, the second time with probes on the tests");
    why.add_flag("--compare", own.compares, "Show where the call parts from one that succeeded")
        ->needs(function);
    auto* drops = why.add_flag("--drops", own.explains_drops, "Explain dropped packets")
                      ->excludes(function, calls, error, again);
    add_workload_options(why, trace, false);
    why.get_option("--pid")->excludes(drops);
    add_number(why, "--max-stack", trace.stacks.frames, "N", 0, limits::stack_frames,
               "Show so many frames of each drop's stack")
        ->needs(drops);
    add_number(why, "--buffer-size", trace.buffer_kib, "KIB", 4, 1 << 20,
               "The size of each buffer (default: up to 32768)");
    add_target_options(why, options.resolver);
    why.remove_option(why.get_option("--exec"));
    why.callback([&] {
        if (own.runs_again && trace.command.empty())
            throw CLI::ValidationError("--again needs a command, after --");
        if (!own.condition.empty() && own.function.empty() && !own.explains_drops)
            throw CLI::ValidationError(
                "--if needs a function; choose system calls with -e and --error");
        complete(trace);
        status = why_command(options);
    });
}

void add_stat(CLI::App& app, Inspecting<StatOptions>& options, int& status) {
    CLI::App& stat = *app.add_subcommand("stat", "Count what loaded BPF programs spend");
    add_repeated(stat, "-b,--bpf-prog", options.own.programs, "ID|NAME,...", "The programs")
        ->delimiter(',')
        ->required();
    add_repeated(stat, "-e,--event", options.own.events, "EVENT,...",
                 "The events to count (default: cycles,instructions)")
        ->delimiter(',');
    add_number(stat, "-I,--interval", options.trace.interval_ms, "MS", 1, longest_interval_ms,
               "Report each interval of this length");
    add_workload_options(stat, options.trace);
    stat.footer("After --, a command. Runs for all tasks are counted for as long as it lasts.");
    stat.callback([&] {
        complete(options.trace);
        status = stat_command(options);
    });
}

void add_playback(CLI::App& app, PlaybackOptions& options, int& status) {
    CLI::App& script = *app.add_subcommand("script", "Print a recording, in perf script's layout");
    script.add_option("file", options.input, "The recording, or - for standard input")->required();
    add_layout(script, "--json", options.output, Layout::Json, "Print one JSON object a line");
    add_layout(script, "--text", options.output, Layout::Text, "Print it as the run would have");
    add_layout(script, "--folded", options.output, Layout::Folded,
               "Print stacks for flame graph tools");
    add_layout(script, "--perfetto", options.output, Layout::Perfetto,
               "Print a trace that Perfetto opens");
    add_layout(script, "--html", options.output, Layout::Html,
               "Print the page for a recording of 'watch' or 'snoop'");
    script.add_flag("--header", options.header, "Print only where and how it was made");
    add_number(script, "--max-events", options.output.max_events, "N", 1, unbounded,
               "Stop after this many events");
    script.callback([&] { status = script_command(options); });
}

void add_compile(CLI::App& app, CompileOptions& options, int& status) {
    CLI::App& compile = *app.add_subcommand("compile", "Compile a script to a BPF object");
    compile.add_option("script", options.script.input, "SCRIPT.c, or - for standard input");
    auto* output = compile.add_option("-o,--output", options.output, "The object to write")
                       ->type_name("OBJECT.o");
    auto* resolve = compile.add_flag("--resolve", options.resolves,
                                     "Store the sites, so that running needs no debug info");
    auto* standalone = compile
                           .add_flag("--standalone", options.is_standalone,
                                     "Write a plain libbpf object for one kernel")
                           ->excludes(resolve);
    compile
        .add_flag("--print-flags", options.prints_flags,
                  "Print the options for an editor's compile_flags.txt")
        ->excludes(output, resolve, standalone);
    add_script_options(compile, options.script);
    compile.remove_option(compile.get_option("--kernel"));
    add_repeated(compile, "-k,--kernel", options.kernels, "VMLINUX",
                 "The kernel's image (default: the running one's); several with --resolve");
    add_string_size(compile, options.script.resolver);
    compile.callback([&] {
        if (!options.prints_flags && (options.script.input.empty() || options.output.empty()))
            throw CLI::ValidationError("give a script, and the object to write with -o");
        if (options.kernels.size() > 1 && !options.resolves && !options.is_standalone)
            throw CLI::ValidationError("several kernels need --resolve");
        status = compile_command(options);
    });
}

void add_new(CLI::App& app, NewOptions& options, int& status) {
    CLI::App& starter = *app.add_subcommand("new", "Write a script to start from");
    starter.add_option("function", options.spec, "FUNC, or any spec")->required();
    starter
        .add_option("-o,--output", options.output, "The file to write (default: standard output)")
        ->type_name("SCRIPT.c");
    add_target_options(starter, options.resolver);
    starter.callback([&] { status = new_command(options); });
}

void add_doctor(CLI::App& app, ResolverOptions& options, int& status) {
    CLI::App& doctor = *app.add_subcommand(
        "doctor", "Say what this machine lacks and how to get it, and run one probe");
    auto* image = doctor.add_option("-k,--kernel", options.kernel, "The running kernel's image")
                      ->type_name("VMLINUX");
    const auto* config =
        doctor.add_flag("--config")
            ->description("Only print the options to build a kernel with, for merge_config.sh")
            ->excludes(image);
    doctor.callback(
        [&, config] { status = *config ? print_kernel_config() : doctor_command(options); });
}

void add_explain(CLI::App& app, ExplainOptions& options, int& status) {
    CLI::App& explain =
        *app.add_subcommand("explain", "Show sites, locations and variants, loading nothing");
    explain.add_option("script", options.script.input, "SCRIPT.c, OBJECT.o, a patch or 'SPEC'");
    add_spec_options(explain, options.script);
    add_mechanism(explain, options.mechanism);
    explain.add_flag("--json", options.json, "Print one JSON object a site");
    explain.add_flag("--insns", options.instructions, "Show each variant's prologue");
    explain
        .add_option("--oops", options.oops,
                    "Explain an oops, a warning or a stack trace; - is standard input")
        ->type_name("FILE")
        ->excludes("script", "--event", "--if", "--insns", "--exec");
    explain.callback([&] {
        if (options.oops.empty())
            require_input(options.script);
        status = options.oops.empty() ? explain_command(options) : explain_oops_command(options);
    });
}

void add_list(CLI::App& app, ListOptions& options, int& status) {
    CLI::App& list =
        *app.add_subcommand("list", "Show what can be probed, and what can be read there");
    list.add_option("subject", options.subject,
                    "'GLOB', or a point for --vars, or a function for --lines")
        ->required();
    auto* variables = list.add_flag("--vars", options.variables, "List the variables at a point");
    list.add_flag("--lines", options.lines, "List a function's lines")->excludes(variables);
    list.add_flag("--writes", options.writes,
                  "List the instructions that store to 'struct NAME.MEMBER'")
        ->excludes("--vars", "--lines");
    list.add_flag("--json", options.json, "Print one JSON object a line");
    add_target_options(list, options.resolver);
    list.callback([&] { status = list_command(options); });
}

bool takes_command(std::string_view name) {
    return std::ranges::count(words("run trace why snoop watch stat"), name) != 0;
}

// The first line of a script can be just "#!/usr/bin/env probec".
bool is_run_as_script(const std::string& argument) {
    return argument.find('/') != std::string::npos && is_file(argument) &&
           read_file(argument, limits::script_bytes).starts_with("#!");
}

int describe_self(const CLI::App& app, const std::vector<std::string>& arguments) {
    if (arguments[0] == "man-page")
        print(man_page(app));
    else
        for (const std::string& candidate :
             completions(app, {arguments.begin() + 1, arguments.end()}))
            print(candidate + '\n');
    return 0;
}

} // namespace

int dispatch(std::vector<std::string> arguments) {
    if (!arguments.empty() && is_run_as_script(arguments[0]))
        arguments.insert(arguments.begin(), "run");
    TraceOptions trace{.own_arguments = arguments};
    if (const auto dashes = std::ranges::find(arguments, "--");
        dashes != arguments.end() && takes_command(arguments[0])) {
        trace.command.assign(dashes + 1, arguments.end());
        arguments.erase(dashes, arguments.end());
    }
    RunOptions run{.trace = trace};
    CallTraceOptions calls{.trace = trace};
    Inspecting<WhyOptions> why{trace};
    Inspecting<SnoopOptions> snoop{trace};
    Inspecting<WatchOptions> watch{trace};
    Inspecting<StatOptions> stat{trace};
    CompileOptions compile;
    ExplainOptions explain;
    ListOptions list;
    PlaybackOptions playback;
    NewOptions starter;
    ResolverOptions doctor;

    int status = 0;
    CLI::App app("Probe any variable at any line of the kernel, with plain C.", "probec");
    app.set_version_flag("--version", "probec " PROBEC_VERSION);
    app.require_subcommand(1);
    const std::pair<std::string_view, std::function<void()>> commands[] = {
        {"run", [&] { add_run(app, run, status); }},
        {"trace", [&] { add_trace(app, calls, status); }},
        {"why", [&] { add_why(app, why, status); }},
        {"snoop", [&] { add_snoop(app, snoop, status); }},
        {"watch", [&] { add_watch(app, watch, status); }},
        {"stat", [&] { add_stat(app, stat, status); }},
        {"compile", [&] { add_compile(app, compile, status); }},
        {"explain", [&] { add_explain(app, explain, status); }},
        {"list", [&] { add_list(app, list, status); }},
        {"script", [&] { add_playback(app, playback, status); }},
        {"new", [&] { add_new(app, starter, status); }},
        {"doctor", [&] { add_doctor(app, doctor, status); }},
    };
    // Defining every subcommand's options takes a millisecond, so define only the named one.
    const std::string_view first = arguments.empty() ? std::string_view() : arguments[0];
    const bool is_named =
        std::ranges::any_of(commands, [&](const auto& one) { return one.first == first; });
    for (const auto& [name, add] : commands)
        if (!is_named || name == first)
            add();
    if (!arguments.empty() && (arguments[0] == "complete" || arguments[0] == "man-page"))
        return describe_self(app, arguments);
    try {
        std::ranges::reverse(arguments);
        app.parse(arguments);
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        const auto used = app.get_subcommands();
        const std::string help =
            "probec " + (used.empty() ? "" : used[0]->get_name() + ' ') + "--help";
        report_verbatim(render(diagnose(used.empty() ? "expected a command" : error.what(),
                                        "'" + help + "' lists the choices"),
                               "error"));
        return usage_status;
    }
    return status;
}

} // namespace probec
