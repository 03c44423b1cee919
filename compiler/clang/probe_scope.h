// Lets the body of a PROBE name what is in scope at its point.
//
// As the body begins, the point's locals are declared around it. Any other name that Clang cannot
// find is looked up in the debug info, as a debugger's expression parser does. Each variable is
// declared extern, and passes/variables.cpp then replaces its uses.
#pragma once

#include "compiler/compiler.h"
#include "compiler/passes/probe.h"

#include <clang/Frontend/CompilerInstance.h>

#include <deque>

namespace probec {

bool is_probe(const clang::FunctionDecl* function);

// The consumer must be asked about each function body first, and never skips one. It adds each
// PROBE to `bodies`.
std::unique_ptr<clang::ASTConsumer> probe_scopes(const CompileRequest& request,
                                                 CompileResult& result,
                                                 std::deque<ProbeBody>& bodies,
                                                 clang::CompilerInstance& clang);

} // namespace probec
