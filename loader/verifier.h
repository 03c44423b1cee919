#pragma once

#include "common/base/error.h"
#include "loader/linker.h"

namespace probec {

// Loads one variant. If the verifier refuses it, the Error has the script's line and the end of the
// log, or with `verbose` all of it.
Fd load_program(const LinkedProgram& program, const LinkInputs& inputs, VariantTypes& types,
                const std::string& license, bool verbose);

Diagnostic explain_refusal(std::string_view log, const LinkedProgram& program,
                           const LinkInputs& inputs, const btf* types);

} // namespace probec
