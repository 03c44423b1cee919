#pragma once

namespace llvm {
class Module;
}

namespace probec {

// perf's augmenters narrow a system call's argument to 32 bits, bound it, and use it as a size.
// Today's Clang checks the bound on one copy of the wide value and uses another, which the verifier
// refuses. So in a script with legacy maps, a narrowed member is made to be a value of its own.
void pin_narrowed_members(llvm::Module& module);

} // namespace probec
