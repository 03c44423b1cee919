#pragma once

namespace llvm {
class Module;
}

namespace probec {

// Lowers printf and probec_exit to calls into the runtime. Returns whether the script uses either.
bool lower_services(llvm::Module& module);

} // namespace probec
