// Each command takes plain options and gives an exit status.
#pragma once

#include "inspect/options.h"
#include "script/options.h"
#include "syscalls/options.h"
#include "tracer/options.h"

namespace probec {

struct RunOptions {
    ScriptOptions script;
    TraceOptions trace;
    std::optional<StatOptions> stat;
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
};

struct ExplainOptions {
    ScriptOptions script;
    bool json = false;
    bool instructions = false;
};

struct ListOptions {
    ResolverOptions resolver;
    std::string subject;
    bool variables = false;
    bool lines = false;
    bool json = false;
};

struct PlaybackOptions {
    std::string input;
    OutputOptions output{.layout = OutputOptions::Layout::PerfScript};
    bool header = false;
};

int run_command(RunOptions options);
int trace_command(CallTraceOptions options);
int snoop_command(Inspecting<SnoopOptions> options);
int watch_command(Inspecting<WatchOptions> options);
int stat_command(Inspecting<StatOptions> options);
int compile_command(const CompileOptions& options);
int explain_command(const ExplainOptions& options);
int list_command(const ListOptions& options);
int script_command(const PlaybackOptions& options);

} // namespace probec
