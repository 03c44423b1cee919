// LLVM passes that run after the optimiser.
#pragma once

namespace llvm {
class Module;
}

namespace probec {

// Gives code inlined from a header the line of its call in the script, so that a verifier error
// names the script's line.
void attribute_to_script(llvm::Module& module);

// Reports an error at each use of an extern function or variable that nothing will define.
void refuse_undefined(llvm::Module& module);

} // namespace probec
