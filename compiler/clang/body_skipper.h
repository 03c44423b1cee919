// Many inline functions in the kernel's headers contain assembly that is invalid for BPF. So a body
// is skipped until an attempt shows that the script uses it, which is also much faster.
#pragma once

#include "compiler/compiler.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/Lex/Preprocessor.h>

namespace probec {

// It sets `result.missing_bodies`. For a script with a PROBE it also reads the tokens that it
// skips, to find at once all that those functions call, and which of them have assembly.
std::unique_ptr<clang::ASTConsumer> body_skipper(const CompileRequest& request,
                                                 const Attempt& attempt, CompileResult& result,
                                                 clang::Preprocessor& input);

} // namespace probec
