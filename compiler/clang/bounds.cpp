#include "compiler/clang/bounds.h"

#include "common/model/limits.h"

#include <llvm/Support/ErrorHandling.h>
#include <unistd.h>

#include <fstream>

namespace probec {
namespace {

const char* script_name = "";

// Async-signal-safe, since the SIGSEGV handler calls it.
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

void on_no_memory() {
    static_assert(limits::compiler_bytes >> 30 == 2);
    give_up("': it takes more memory than there is, or than 2 GiB\n"
            "note: look for a macro that repeats its argument, used inside itself\n");
}

// The memory that already counts towards RLIMIT_DATA, including mapped images.
rlim_t data_bytes() {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages >> pages >> pages >> pages >> pages;
    return pages * static_cast<rlim_t>(getpagesize());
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
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { on_no_memory(); });
    old_handler_ = std::set_new_handler(on_no_memory);
    getrlimit(RLIMIT_DATA, &old_limit_);
    const rlimit limit{std::min<rlim_t>(old_limit_.rlim_cur, data_bytes() + limits::compiler_bytes),
                       old_limit_.rlim_max};
    setrlimit(RLIMIT_DATA, &limit);
}

CrashGuard::~CrashGuard() {
    setrlimit(RLIMIT_DATA, &old_limit_);
    std::set_new_handler(old_handler_);
    llvm::remove_bad_alloc_error_handler();
    sigaction(SIGSEGV, &old_action_, nullptr);
    sigaltstack(&old_stack_, nullptr);
}

void bound_macros(clang::Preprocessor& input) {
    input.addPPCallbacks(std::make_unique<MacroCounter>());
}

} // namespace probec
