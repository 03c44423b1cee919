// Spares a script the parsing of the kernel's headers, which is most of the time that it compiles.
//
// The script's top, down to its last #include, becomes a precompiled header in the cache. That has
// the bodies of only those inline functions that the script used (see clang/body_skipper.h). So the
// first run notes which they are, the second precompiles, and later ones only read. Whatever goes
// wrong with it, an error in the script too, the caller compiles afresh and shows that result.
#pragma once

#include "compiler/compiler.h"

#include <map>

namespace probec {

class PrecompiledHeaders {
public:
    using RunClang = CompileResult (*)(const CompileRequest&, const Attempt&);

    PrecompiledHeaders(CompileRequest request, RunClang run_clang);

    // Gives only a result without errors.
    std::optional<CompileResult> compile();
    // Takes the result of compiling afresh.
    void remember(const CompileResult& result);

private:
    void read();
    void write() const;
    void precompile();

    CompileRequest request_; // with the top of its source blanked
    RunClang run_clang_;
    std::string top_;
    std::string identity_; // all that the header depends on, but for files
    std::optional<Attempt> attempt_;
    std::map<std::string, std::string> files_; // the state of each path that Clang tried
    std::string header_;                       // empty if it is not made yet, or cannot be
};

} // namespace probec
