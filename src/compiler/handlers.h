#pragma once

namespace llvm {
class Module;
}

namespace probec {

// Gives handlers with more than five parameters the block convention, since BPF has five argument
// registers, and writes the section that describes the handlers. docs/formats.md has both.
void prepare_handlers(llvm::Module& module);

} // namespace probec
