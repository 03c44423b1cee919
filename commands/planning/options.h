#pragma once

#include "probes/resolver.h"

namespace probec {

struct ScriptOptions {
    std::string input;              // C source or a BPF object
    std::vector<std::string> specs; // given on the command line, with no handler
    std::vector<std::string> defines;
    std::vector<std::string> include_directories;
    std::vector<std::string> clang_options;
    std::optional<std::string> kernel_headers; // empty: use none
    ResolverOptions resolver;

    // --if, --count and --hist apply to `specs`, or to the script's sections if there are none.
    std::string condition;
    std::vector<std::string> counts;
    std::vector<std::string> histograms;
    bool to_ftrace = false;
    bool for_all_tasks = false;
};

} // namespace probec
