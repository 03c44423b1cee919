// Finds the types of the records that a script sends to its own ring buffers and perf event arrays.
//
// A type is known from the variable that holds what bpf_ringbuf_reserve() returns, or that is given
// to an output helper. Only debug info has it, and BTF leaves out the types of local variables, so
// each is attached to a global of its own.
#pragma once

#include <llvm/IR/Module.h>

namespace probec {

// Must run before the optimiser, while each variable still has its alloca.
void carry_record_types(llvm::Module& module);

} // namespace probec
