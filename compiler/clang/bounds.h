// Clang bounds the nesting of brackets and of includes, but not that of operators and statements,
// nor how far macros grow. It cannot be unwound either, so past these the process ends, with a
// message.
#pragma once

#include <clang/Lex/Preprocessor.h>
#include <sys/resource.h>

#include <csignal>
#include <new>
#include <vector>

namespace probec {

// While it lasts, running out of stack or memory is reported as the script's doing.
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

// For use under a CrashGuard.
void bound_macros(clang::Preprocessor& input);

} // namespace probec
