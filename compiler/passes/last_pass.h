// LLVM passes that run after the optimiser.
#pragma once

namespace llvm {
class Module;
class Value;
} // namespace llvm

namespace probec {

// Gives code inlined from a header the line of its call in the script, so that a verifier error
// names the script's line.
void attribute_to_script(llvm::Module& module);

// Whether `operand` points into an extern that nothing will define. An extern with a section
// (.ksyms or .kconfig) counts as defined, since libbpf resolves it.
bool is_undefined(const llvm::Value* operand);

// The rest of the name of an extern function with this prefix is the error for calling it.
constexpr const char* refusal_prefix = "probec refuses: ";

// Reports an error at each use of an extern function or variable that nothing will define.
void refuse_undefined(llvm::Module& module);

} // namespace probec
