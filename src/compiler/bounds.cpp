#include "compiler/bounds.h"

#include "model/limits.h"

#include <llvm/Support/ErrorHandling.h>
#include <unistd.h>

namespace probec {
namespace {

const char* script_name = "";

// It is safe in a signal handler.
[[noreturn]] void give_up(std::string_view reason) {
    for (const std::string_view part : {std::string_view("probec: error: cannot compile '"),
                                        std::string_view(script_name), reason})
        std::ignore = write(STDERR_FILENO, part.data(), part.size());
    _exit(1);
}

void on_crash(int /*signal*/) {
    give_up("': Clang ran out of stack, or crashed\n"
            "note: split any expression or chain of statements that nests 1,000 deep or more\n");
}

class MacroCounter : public clang::PPCallbacks {
public:
    void MacroExpands(const clang::Token& /*name*/, const clang::MacroDefinition& macro,
                      clang::SourceRange /*range*/,
                      const clang::MacroArgs* /*arguments*/) override {
        static_assert(limits::macro_tokens == 8'000'000);
        tokens_ += 1 + macro.getMacroInfo()->getNumTokens();
        if (tokens_ > limits::macro_tokens)
            give_up("': its macros expand to more than 8,000,000 tokens\n"
                    "note: use a loop or a function in place of the repetition\n");
    }

private:
    size_t tokens_ = 0;
};

} // namespace

CrashGuard::CrashGuard(const std::string& script) : stack_(size_t{64} << 10) {
    script_name = script.c_str();
    const stack_t spare{stack_.data(), 0, stack_.size()};
    sigaltstack(&spare, &old_stack_);
    struct sigaction action{};
    action.sa_handler = on_crash;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGSEGV, &action, &old_action_);
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) {
        give_up(
            "': out of memory\nnote: free some, or look for a macro that doubles its argument\n");
    });
}

CrashGuard::~CrashGuard() {
    llvm::remove_bad_alloc_error_handler();
    sigaction(SIGSEGV, &old_action_, nullptr);
    sigaltstack(&old_stack_, nullptr);
}

void bound_macros(clang::Preprocessor& input) {
    input.addPPCallbacks(std::make_unique<MacroCounter>());
}

} // namespace probec
