#include "compiler/passes/narrowing.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <vector>

namespace probec {
namespace {

bool narrows_a_member(const llvm::Instruction& instruction) {
    if (!llvm::isa<llvm::TruncInst>(instruction) || !instruction.getType()->isIntegerTy(32))
        return false;
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction.getOperand(0));
    return load != nullptr && llvm::isa<llvm::GetElementPtrInst>(load->getPointerOperand());
}

void pin(llvm::Instruction& value) {
    auto* type = llvm::FunctionType::get(value.getType(), {value.getType()}, false);
    llvm::IRBuilder<> builder(value.getNextNode());
    llvm::CallInst* copy =
        builder.CreateCall(type, llvm::InlineAsm::get(type, "$0 = $1", "=w,w", false), {&value});
    value.replaceUsesWithIf(copy, [&](const llvm::Use& use) { return use.getUser() != copy; });
}

} // namespace

void pin_narrowed_members(llvm::Module& module) {
    if (llvm::none_of(module.globals(), [](const llvm::GlobalVariable& variable) {
            return variable.getSection() == "maps";
        }))
        return;
    std::vector<llvm::Instruction*> found;
    for (llvm::Function& function : module)
        for (llvm::Instruction& instruction : llvm::instructions(function))
            if (narrows_a_member(instruction))
                found.push_back(&instruction);
    for (llvm::Instruction* instruction : found)
        pin(*instruction);
}

} // namespace probec
