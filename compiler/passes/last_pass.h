// What is done to a script once it has been optimised.
#pragma once

namespace llvm {
class Module;
}

namespace probec {

// Code that was inlined from a header gets the line of the script that called it, so that a refusal
// by the verifier names that line.
void attribute_to_script(llvm::Module& module);

// An error at each use of a function or variable that is declared, and that nothing will define.
void refuse_undefined(llvm::Module& module);

} // namespace probec
