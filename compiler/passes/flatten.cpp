// The first step for a PROBE. It merges no branches, as SimplifyCFG would: in `p && p->x`, the load
// must stay behind its test.

#include "compiler/passes/probe.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/LowerConstantIntrinsics.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

namespace probec {
namespace {

constexpr size_t most_inlined_calls = 10000;
constexpr int deepest_inlining = 64;

// The function of probec/scope.h that stands in for the one that `call` calls, or null.
llvm::Function* stand_in_for(llvm::CallInst& call) {
    const llvm::Function* callee = call.getCalledFunction();
    return callee != nullptr && callee->isDeclaration()
               ? call.getModule()->getFunction(("probec_instead_" + callee->getName()).str())
               : nullptr;
}

// Kernels differ in the integer types of such functions as __fls().
llvm::CallInst* redirect(llvm::CallInst& call, llvm::Function& target) {
    llvm::IRBuilder<> builder(&call);
    const auto as = [&](llvm::Value* value, llvm::Type* type) {
        return type->isIntegerTy() ? builder.CreateZExtOrTrunc(value, type) : value;
    };
    std::vector<llvm::Value*> arguments;
    for (const llvm::Argument& parameter : target.args())
        arguments.push_back(as(call.getArgOperand(parameter.getArgNo()), parameter.getType()));
    llvm::CallInst* made = builder.CreateCall(&target, arguments);
    if (!call.use_empty())
        call.replaceAllUsesWith(as(made, call.getType()));
    call.eraseFromParent();
    return made;
}

void inline_calls(llvm::Function& handler) {
    std::vector<std::pair<llvm::CallInst*, int>> pending;
    for (llvm::Instruction* instruction : instructions_of(handler))
        if (auto* call = llvm::dyn_cast<llvm::CallInst>(instruction))
            pending.emplace_back(call, 0);
    for (size_t done = 0; !pending.empty();) {
        auto [call, depth] = pending.back();
        pending.pop_back();
        if (llvm::Function* stand_in = stand_in_for(*call);
            stand_in != nullptr && stand_in->arg_size() == call->arg_size())
            call = redirect(*call, *stand_in);
        const llvm::Function* callee = call->getCalledFunction();
        if (callee == nullptr || callee->isDeclaration())
            continue;
        const std::string name = callee->getName().str();
        llvm::InlineFunctionInfo inlined;
        if (depth > deepest_inlining || ++done > most_inlined_calls ||
            !llvm::InlineFunction(*call, inlined, false, nullptr, false).isSuccess())
            refuse(*call, "a PROBE cannot call '" + name +
                              "', which is recursive or cannot be inlined; write it as a loop");
        for (llvm::CallBase* inner : inlined.InlinedCallSites)
            if (auto* plain = llvm::dyn_cast<llvm::CallInst>(inner))
                pending.emplace_back(plain, depth + 1);
    }
}

template <typename Pass>
void run_pass(llvm::Function& handler, Pass pass) {
    llvm::FunctionAnalysisManager analyses;
    llvm::PassBuilder().registerFunctionAnalyses(analyses);
    pass.run(handler, analyses);
}

// libbpf declares each helper as a static pointer that holds the helper's number.
llvm::Value* helper_loaded_by(llvm::Instruction& instruction) {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    auto* variable =
        load != nullptr ? llvm::dyn_cast<llvm::GlobalVariable>(load->getPointerOperand()) : nullptr;
    return variable != nullptr && variable->hasLocalLinkage() &&
                   variable->getName().starts_with("bpf_") &&
                   llvm::all_of(variable->users(), llvm::IsaPred<llvm::LoadInst>) &&
                   variable->getValueType() == load->getType()
               ? variable->getInitializer()
               : nullptr;
}

void fold_constants(llvm::Function& handler) {
    const llvm::SimplifyQuery query(handler.getDataLayout());
    for (bool changed = true; changed;) {
        changed = llvm::removeUnreachableBlocks(handler);
        for (llvm::Instruction* instruction : instructions_of(handler)) {
            llvm::Value* simpler = helper_loaded_by(*instruction);
            if (simpler == nullptr && !instruction->use_empty())
                simpler = llvm::simplifyInstruction(instruction, query);
            if (simpler != nullptr)
                instruction->replaceAllUsesWith(simpler);
            if (llvm::isInstructionTriviallyDead(instruction)) {
                instruction->eraseFromParent();
                changed = true;
            }
        }
        for (llvm::BasicBlock& block : handler)
            changed |= llvm::ConstantFoldTerminator(&block);
    }
}

// The per-CPU macros ask whether they were given the address of a variable, or a per-CPU pointer.
void answer_is_variable(llvm::Instruction& call) {
    llvm::SmallVector<const llvm::Value*> objects;
    llvm::getUnderlyingObjects(call.getOperand(0), objects, nullptr, 0);
    const bool all = llvm::all_of(objects, is_traced_global);
    if (!all && llvm::any_of(objects, is_traced_global)) {
        refuse(call, "this may be a per-CPU variable or a per-CPU pointer; choose between them "
                     "outside the macro");
        return;
    }
    call.replaceAllUsesWith(llvm::ConstantInt::get(call.getType(), all ? 1 : 0));
    call.eraseFromParent();
}

// BPF before v4 divides only unsigned numbers.
void divide_magnitudes(llvm::Instruction& division) {
    llvm::IRBuilder<> builder(&division);
    const auto sign_of = [&](llvm::Value* value) {
        return builder.CreateAShr(value, value->getType()->getIntegerBitWidth() - 1);
    };
    const auto with_sign = [&](llvm::Value* value, llvm::Value* sign) {
        return builder.CreateSub(builder.CreateXor(value, sign), sign);
    };
    llvm::Value* left = division.getOperand(0);
    llvm::Value* right = division.getOperand(1);
    llvm::Value* dividend = with_sign(left, sign_of(left));
    llvm::Value* divisor = with_sign(right, sign_of(right));
    division.replaceAllUsesWith(
        division.getOpcode() == llvm::Instruction::SDiv
            ? with_sign(builder.CreateUDiv(dividend, divisor),
                        sign_of(builder.CreateXor(left, right)))
            : with_sign(builder.CreateURem(dividend, divisor), sign_of(left)));
    division.eraseFromParent();
}

// Why a PROBE cannot make this call, or "".
std::string objection_to(const llvm::CallInst& call, const std::set<std::string>& with_assembly) {
    const llvm::Value* callee = call.getCalledOperand();
    if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(callee))
        return llvm::StringRef(assembly->getAsmString()).trim().empty()
                   ? ""
                   : "a PROBE cannot run assembly; read the variable that it would";
    if (!llvm::isa<llvm::Constant>(callee))
        return "a PROBE cannot call through a pointer; print the pointer with %ps";
    const std::string name = callee->getName().str();
    if (with_assembly.contains(name))
        return "a PROBE cannot call '" + name +
               "', which needs assembly or the CPU's own state; read the members that it would";
    if (!is_traced_global(callee) || name.starts_with("probec") || name == "printf" ||
        name == "dump_stack")
        return "";
    if (name.starts_with("__compiletime_assert"))
        return "a BUILD_BUG_ON or a similar assertion fails here";
    return "a PROBE cannot call '" + name +
           "', which is not an inline function; read the members that it would";
}

// With CONFIG_DEBUG_VM and the like, a failed assertion also calls dump_page() or one of its kin.
bool is_report(const llvm::Instruction& instruction) {
    return llvm::is_contained<llvm::StringRef>(
               {"probec_warn", "dump_page", "dump_vma", "dump_mm", "dump_vmg", "dump_inode"},
               callee_name(instruction)) &&
           instruction.use_empty();
}

// A WARN_ON in a header's inline function is not the script's to report.
bool is_in_header(const llvm::Instruction& instruction) {
    const llvm::DILocation* place = instruction.getDebugLoc().get();
    return place != nullptr && place->getInlinedAt() != nullptr &&
           place->getFilename() != instruction.getFunction()->getSubprogram()->getFilename();
}

} // namespace

void lower_signed_divisions(llvm::Function& handler) {
    for (llvm::Instruction* instruction : instructions_of(handler))
        if (instruction->getOpcode() == llvm::Instruction::SDiv ||
            instruction->getOpcode() == llvm::Instruction::SRem)
            divide_magnitudes(*instruction);
}

void flatten(llvm::Function& handler, const std::set<std::string>& with_assembly) {
    inline_calls(handler);
    for (llvm::Instruction* instruction : instructions_of(handler))
        if (auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction);
            load != nullptr && !load->isAtomic())
            load->setVolatile(false); // READ_ONCE: a probe read happens once anyway
    run_pass(handler, llvm::SROAPass(llvm::SROAOptions::PreserveCFG));
    fold_constants(handler);
    run_pass(handler, llvm::SROAPass(llvm::SROAOptions::PreserveCFG));
    fold_constants(handler);
    run_pass(handler, llvm::LowerConstantIntrinsicsPass());
    for (llvm::Instruction* instruction : instructions_of(handler))
        if (callee_name(*instruction) == "probec_is_variable")
            answer_is_variable(*instruction);
        else if (is_report(*instruction) && is_in_header(*instruction))
            instruction->eraseFromParent();
    fold_constants(handler);

    for (llvm::Instruction* instruction : instructions_of(handler)) {
        const auto* call = llvm::dyn_cast<llvm::CallInst>(instruction);
        const unsigned opcode = instruction->getOpcode();
        if (callee_name(*instruction) == "probec_bug" || opcode == llvm::Instruction::Unreachable) {
            stop_if(llvm::ConstantInt::getTrue(handler.getContext()), *instruction,
                    PROBEC_STOP_BUG);
            if (call != nullptr)
                instruction->eraseFromParent();

        } else if (const std::string objection =
                       call != nullptr ? objection_to(*call, with_assembly) : "";
                   !objection.empty()) {
            refuse(*instruction, objection);
        }
    }
    llvm::removeUnreachableBlocks(handler);
}

} // namespace probec
