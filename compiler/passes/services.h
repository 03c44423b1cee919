#pragma once

namespace llvm {
class Module;
}

namespace probec {

// Turns calls of printf and probec_exit into calls of the runtime, and says whether there were any.
bool lower_services(llvm::Module& module);

} // namespace probec
