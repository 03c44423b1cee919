#include "compiler/passes/probe.h"

#include "compiler/passes/last_pass.h"
#include "compiler/passes/services.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace probec {

std::vector<llvm::Instruction*> instructions_of(llvm::Function& function) {
    const auto all = llvm::make_pointer_range(llvm::instructions(function));
    return {all.begin(), all.end()};
}

llvm::StringRef callee_name(const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    return call != nullptr && llvm::isa<llvm::Function>(call->getCalledOperand())
               ? call->getCalledOperand()->getName()
               : "";
}

bool is_traced_global(const llvm::Value* value) {
    return llvm::isa<llvm::GlobalObject>(value) && is_undefined(value);
}

void refuse(llvm::Instruction& instruction, const std::string& message) {
    llvm::IRBuilder<> builder(&instruction);
    llvm::Type* result = instruction.getType();
    llvm::Value* opaque = builder.CreateCall(instruction.getModule()->getOrInsertFunction(
        refusal_prefix + message, builder.getInt64Ty()));
    if (result->isIntOrPtrTy())
        instruction.replaceAllUsesWith(result->isPointerTy()
                                           ? builder.CreateIntToPtr(opaque, result)
                                           : builder.CreateZExtOrTrunc(opaque, result));
    else if (!result->isVoidTy())
        instruction.replaceAllUsesWith(llvm::Constant::getNullValue(result));
    instruction.eraseFromParent();
}

void stop_if(llvm::Value* condition, llvm::Instruction& place, probec_stop why) {
    const llvm::DILocation* in_script = place.getDebugLoc().get();
    while (in_script != nullptr && in_script->getInlinedAt() != nullptr)
        in_script = in_script->getInlinedAt();
    llvm::Instruction* end = llvm::SplitBlockAndInsertIfThen(condition, place.getIterator(), true);
    llvm::IRBuilder<> builder(end);
    call_service(builder, object_format::Stop, builder.getInt32Ty(),
                 {builder.getInt64(why),
                  builder.getInt64(in_script != nullptr && in_script->getLine() != 0
                                       ? in_script->getLine()
                                       : place.getFunction()->getSubprogram()->getLine())});
    builder.CreateRetVoid();
    end->eraseFromParent();
}

void lower_probe(llvm::Function& handler, ProbeBody& body,
                 const std::set<std::string>& with_assembly) {
    // As in the kernel, a load through a pointer does not prove that it is not null.
    handler.addFnAttr(llvm::Attribute::NullPointerIsValid);
    flatten(handler, with_assembly);
    follow_format_members(handler, *body.scope);
    bind_variables(handler, body);
    if (body.translation) {
        translate_body(handler, body);
        return;
    }
    lower_signed_divisions(handler);
    bound_loops(handler);
    check_reads(handler, body);
    std::string section = body.point + ' ';
    for (const std::string& argument : body.arguments)
        section += argument + ' ';
    handler.setSection(section);
}

} // namespace probec
