#pragma once

#include "common/base/error.h"
#include "loader/linker.h"

namespace probec {

// Loads one variant. If the verifier refuses it, the Error has the script's line and the end of the
// verifier's log; `verbose` also prints the whole log. For a trampoline, which has a fallback, the
// result is then empty instead.
Fd load_program(const LinkedProgram& program, const LinkInputs& inputs, VariantTypes& types,
                const std::string& license, bool verbose);

Diagnostic explain_refusal(std::string_view log, const LinkedProgram& program,
                           const LinkInputs& inputs, const btf* types);

} // namespace probec
