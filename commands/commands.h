// The subcommands. Each takes its parsed options and returns an exit status.
#pragma once

#include "commands/inspect/options.h"
#include "commands/planning/options.h"
#include "commands/trace/options.h"
#include "commands/tracing/options.h"
#include "commands/why/options.h"

namespace probec {

struct RunOptions {
    ScriptOptions script;
    TraceOptions trace;
    std::optional<StatOptions> stat;
    bool reloads = false;
    std::vector<std::string> further_scripts;
};

template <typename Own>
struct Inspecting {
    TraceOptions trace;
    ResolverOptions resolver;
    Own own;
};

struct CallTraceOptions {
    ScriptOptions script;
    TraceOptions trace;
    CallOptions calls;
};

struct CompileOptions {
    ScriptOptions script;
    std::string output;
    std::vector<std::string> kernels;
    bool resolves = false;
    bool is_standalone = false;
    bool prints_flags = false;
};

struct NewOptions {
    ResolverOptions resolver;
    std::string spec;
    std::string output;
};

struct ExplainOptions {
    ScriptOptions script;
    std::string oops; // a file
    bool json = false;
    bool instructions = false;
    MechanismChoice mechanism = MechanismChoice::Auto;
};

struct ListOptions {
    ResolverOptions resolver;
    std::string subject;
    bool variables = false;
    bool lines = false;
    bool writes = false;
    bool json = false;
};

struct PlaybackOptions {
    std::string input;
    OutputOptions output{.layout = OutputOptions::Layout::PerfScript};
    bool header = false;
};

int run_command(const RunOptions& given);
int trace_command(const CallTraceOptions& given);
int snoop_command(const Inspecting<SnoopOptions>& given);
int watch_command(const Inspecting<WatchOptions>& given);
int watch_writes_command(const Inspecting<WatchOptions>& given);
int why_command(const Inspecting<WhyOptions>& given);
int stat_command(const Inspecting<StatOptions>& given);
int compile_command(const CompileOptions& given);
int new_command(const NewOptions& options);
int doctor_command(const ResolverOptions& options);
int print_kernel_config(); // doctor --config
int explain_command(const ExplainOptions& options);
int explain_oops_command(const ExplainOptions& options);
int list_command(const ListOptions& options);
int script_command(const PlaybackOptions& options);

// Parses the command line, and runs what it names.
int dispatch(std::vector<std::string> arguments);

} // namespace probec
