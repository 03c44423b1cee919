#pragma once

namespace llvm {
class Module;
}

namespace probec {

// perf's augmenters truncate a system call's argument to 32 bits, bounds-check it, and use it as a
// size. Recent Clang checks one copy of the 64-bit value and uses another, which the verifier
// rejects. So in a script with legacy maps, inline asm forces each truncated member into a register
// of its own.
void pin_narrowed_members(llvm::Module& module);

} // namespace probec
