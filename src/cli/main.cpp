#include "base/file.h"
#include "base/report.h"
#include "cli/commands.h"
#include "model/limits.h"

#include <CLI/CLI.hpp>
#include <bpf/libbpf.h>

namespace probec {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

void add_target_options(CLI::App& app, ResolverOptions& options) {
    app.add_option("-k,--kernel", options.kernel, "The kernel's image (default: the running one's)")
        ->type_name("VMLINUX");
    auto* program = app.add_option("-x,--exec", options.program, "Probe this program or library")
                        ->type_name("FILE");
    app.add_option("-m,--module", options.module, "Probe this module, by name or path")
        ->type_name("MODULE")
        ->excludes(program);
    app.add_option("--source", options.source_roots, "A source tree, for patterns and --lines")
        ->type_name("DIR")
        ->allow_extra_args(false);
    app.add_flag_callback("--timings", enable_timings, "Print how long each step takes");
}

void add_script_options(CLI::App& app, ScriptOptions& options) {
    app.add_option("-D", options.defines, "Define a macro")
        ->type_name("NAME[=VALUE]")
        ->allow_extra_args(false);
    app.add_option("-I", options.include_directories, "Look for headers here")
        ->type_name("DIR")
        ->allow_extra_args(false);
    add_target_options(app, options.resolver);
}

void add_spec_options(CLI::App& app, ScriptOptions& options) {
    app.add_option("-e,--event", options.specs,
                   "A spec to record without a handler; may be repeated")
        ->type_name("SPEC")
        ->allow_extra_args(false);
    app.add_option("--string-size", options.resolver.string_bytes,
                   "Copy this much of a string (default: 255)")
        ->type_name("BYTES")
        ->check(CLI::Range(size_t{1}, limits::string_bytes));
    add_script_options(app, options);
}

void require_input(const ScriptOptions& options) {
    if (options.input.empty() && options.specs.empty())
        throw CLI::ValidationError("give a script, an object, or a spec with -e");
}

void add_run(CLI::App& app, RunOptions& options, int& status) {
    CLI::App& run = *app.add_subcommand("run", "Run a script and print its events");
    run.footer(
        "After --, a command to trace with its descendants. It starts once the probes are live.");
    run.add_option("script", options.script.input, "SCRIPT.c or OBJECT.o");
    add_spec_options(run, options.script);
    auto* pids =
        run.add_option("-p,--pid", options.pids, "Trace these processes and their descendants")
            ->type_name("PID,...")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
    run.add_flag("-a,--all", options.all_tasks, "Trace every task, even with a command")
        ->excludes(pids);
    run.add_option("--max-events", options.max_events, "Stop after this many events")
        ->type_name("N")
        ->check(CLI::Range(i64{1}, std::numeric_limits<i64>::max()).description(""));
    run.add_option("--duration", options.duration, "Stop after this long")
        ->type_name("SECONDS")
        ->check(CLI::Range(1e-6, 1e9).description(""));
    run.add_option("--buffer-size", options.buffer_kib, "The event buffer's size (default: 8192)")
        ->type_name("KIB")
        ->check(CLI::Range(4, 1 << 20).description(""));
    run.add_flag("--json", options.json, "Print one JSON object a line");
    run.add_flag("-v,--verbose", options.verbose,
                 "Show the verifier's whole log and every skipped site");
    run.callback([&] {
        require_input(options.script);
        if (!options.pids.empty() && !options.command.empty())
            throw CLI::ValidationError("give either -p or a command, not both");
        status = run_command(options);
    });
}

void add_compile(CLI::App& app, CompileOptions& options, int& status) {
    CLI::App& compile = *app.add_subcommand("compile", "Compile a script to a BPF object");
    compile.add_option("script", options.script.input, "SCRIPT.c")->required();
    compile.add_option("-o,--output", options.output, "The object to write")
        ->type_name("OBJECT.o")
        ->required();
    add_script_options(compile, options.script);
    compile.callback([&] { status = compile_command(options); });
}

void add_explain(CLI::App& app, ExplainOptions& options, int& status) {
    CLI::App& explain =
        *app.add_subcommand("explain", "Show sites, locations and variants, loading nothing");
    explain.add_option("script", options.script.input, "SCRIPT.c, OBJECT.o or 'SPEC'");
    add_spec_options(explain, options.script);
    explain.add_flag("--json", options.json, "Print one JSON object a site");
    explain.add_flag("--insns", options.instructions, "Show each variant's prologue");
    explain.callback([&] {
        require_input(options.script);
        status = explain_command(options);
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
    list.add_flag("--json", options.json, "Print one JSON object a line");
    add_target_options(list, options.resolver);
    list.callback([&] { status = list_command(options); });
}

int dispatch(std::vector<std::string> arguments) {
    RunOptions run;
    CompileOptions compile;
    ExplainOptions explain;
    ListOptions list;
    if (const auto dashes = std::ranges::find(arguments, "--");
        dashes != arguments.end() && arguments[0] == "run") {
        run.command.assign(dashes + 1, arguments.end());
        arguments.erase(dashes, arguments.end());
    }

    int status = 0;
    CLI::App app("Probe any variable at any line of the kernel, with plain C.", "probec");
    app.set_version_flag("--version", "probec " PROBEC_VERSION);
    app.require_subcommand(1);
    add_run(app, run, status);
    add_compile(app, compile, status);
    add_explain(app, explain, status);
    add_list(app, list, status);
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

} // namespace
} // namespace probec

int main(int count, char** values) {
    using namespace probec;
    libbpf_set_print(nullptr);
    try {
        return dispatch({values + std::min(count, 1), values + count});
    } catch (const Error& error) {
        report_verbatim(render(error.diagnostic, "error"));
    } catch (const AlreadyReported&) {
        return failure_status;
    } catch (const std::bad_alloc&) {
        report_verbatim("probec: error: out of memory\nnote: narrow the probe, or free some\n");
    } catch (const std::exception& fault) {
        report_verbatim(
            render(diagnose(fault.what(), "this is a fault in probec; please report it"),
                   "internal error"));
    }
    return failure_status;
}
