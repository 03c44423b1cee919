// Each command takes plain options and gives an exit status.
#pragma once

#include "probes/resolver.h"

namespace probec {

struct ScriptOptions {
    std::string input;              // C source or a BPF object
    std::vector<std::string> specs; // given on the command line, with no handler
    std::vector<std::string> defines;
    std::vector<std::string> include_directories;
    ResolverOptions resolver;
};

struct RunOptions {
    ScriptOptions script;
    std::vector<std::string> command;
    std::vector<int> pids;
    bool all_tasks = false;
    u64 max_events = 0;
    double duration = 0;
    u64 buffer_kib = 8192;
    bool json = false;
    bool verbose = false;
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

int run_command(const RunOptions& options);
int compile_command(const CompileOptions& options);
int explain_command(const ExplainOptions& options);
int list_command(const ListOptions& options);

// Thrown once the failure has been reported.
struct AlreadyReported {};

} // namespace probec
