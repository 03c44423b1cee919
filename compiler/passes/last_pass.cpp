#include "compiler/passes/last_pass.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>

namespace probec {
namespace {

std::string complaint_about(const llvm::GlobalValue& value) {
    const std::string name = value.getName().str();
    if (name.starts_with(refusal_prefix))
        return name.substr(std::strlen(refusal_prefix));
    if (value.getName().contains("printk"))
        return "a handler cannot call the kernel's " + name +
               "; use printf or bpf_printk, or write a PROBE";
    return llvm::isa<llvm::Function>(value)
               ? "a handler cannot call '" + name +
                     "', which is not defined in the script; use a "
                     "BPF helper, or declare a kfunc with __ksym"
               : "'" + name +
                     "' is not defined in the script; to read the kernel's variable, name "
                     "it in the section, as an argument";
}

} // namespace

bool is_undefined(const llvm::Value* operand) {
    const auto* value = llvm::dyn_cast<llvm::GlobalObject>(operand->stripInBoundsConstantOffsets());
    return value != nullptr && value->isDeclaration() && !value->hasSection() &&
           !value->getName().starts_with("llvm.") &&
           !value->hasMetadata(llvm::LLVMContext::MD_preserve_access_index);
}

void attribute_to_script(llvm::Module& module) {
    const auto path_of = [](const llvm::DIScope& scope) {
        return llvm::sys::path::remove_leading_dotslash(scope.getFilename());
    };
    for (llvm::Function& function : module)
        for (llvm::Instruction& instruction : llvm::instructions(function)) {
            const llvm::DILocation* place = instruction.getDebugLoc().get();
            if (place == nullptr || llvm::isa<llvm::DbgInfoIntrinsic>(instruction))
                continue;
            const llvm::StringRef script = path_of(*function.getSubprogram());
            while (place->getInlinedAt() != nullptr && path_of(*place->getScope()) != script)
                place = place->getInlinedAt();
            instruction.setDebugLoc(place);
        }
}

void refuse_undefined(llvm::Module& module) {
    for (llvm::Function& function : module)
        for (const llvm::Instruction& instruction : llvm::instructions(function))
            for (const llvm::Value* operand : instruction.operand_values())
                if (operand->getType()->isPointerTy() && is_undefined(operand))
                    module.getContext().diagnose(llvm::DiagnosticInfoUnsupported(
                        function,
                        complaint_about(*llvm::cast<llvm::GlobalValue>(
                            operand->stripInBoundsConstantOffsets())),
                        instruction.getDebugLoc()));
}

} // namespace probec
