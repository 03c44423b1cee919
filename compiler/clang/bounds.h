// Clang limits the nesting of brackets and includes, but not that of operators and statements, nor
// macro expansion. An exception cannot unwind through Clang, so a script that exceeds these limits
// ends the process with a message.
#pragma once

#include <clang/Lex/Preprocessor.h>
#include <sys/resource.h>

#include <csignal>
#include <new>
#include <vector>

namespace probec {

// While this object lives, a stack overflow or lack of memory is reported as the script's error.
class CrashGuard {
public:
    explicit CrashGuard(const std::string& script);
    CrashGuard(const CrashGuard&) = delete;
    CrashGuard& operator=(const CrashGuard&) = delete;
    ~CrashGuard();

private:
    std::vector<char> stack_;
    stack_t old_stack_{};
    struct sigaction old_action_{};
    std::new_handler old_handler_ = nullptr;
    rlimit old_limit_{};
};

// Limits the number of tokens that macros expand to. Needs a live CrashGuard.
void bound_macros(clang::Preprocessor& input);

} // namespace probec
