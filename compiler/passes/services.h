// Lowers printf, printk and probec_exit to calls into the runtime.
#pragma once

#include "compiler/object/format.h"

#include <llvm/IR/IRBuilder.h>

namespace probec {

struct ServiceNeeds {
    int version = 1; // of the object format
    bool dumps_stack = false;
};

ServiceNeeds lower_services(llvm::Module& module);

llvm::Value* call_service(llvm::IRBuilder<>& builder, object_format::Service service,
                          llvm::Type* result, llvm::ArrayRef<llvm::Value*> arguments);

// Whether this calls printf, printk, WARN or dump_stack.
bool is_message(const llvm::Instruction& instruction);
// Whether the verifier will check such a call's own work only once.
bool is_short_message(const llvm::Instruction& message);

// Such a call's format, if it is a string literal.
std::optional<std::string_view> format_of(const llvm::Instruction& instruction);
// Makes a copy of such a call in a PROBE. `unavailable` has a bit for each value after the format.
llvm::CallInst* with_site(llvm::CallInst& call, llvm::Value* context, llvm::Value* unavailable,
                          bool has_site);

void report_error(const llvm::Instruction& place, const std::string& message);

} // namespace probec
