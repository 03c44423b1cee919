// Makes a PROBE's loads safe, without letting a failed one pass as zero.
//
// Each value gets a status: a 64-bit word that is negative if the value is unavailable. It starts
// from the result of a probe read or from the prologue's mask, and flows with the value through
// arithmetic, phis and further loads. Where the value would have an effect, its status is used:
//
//  - printed, it shows as <unavailable>
//  - AVAILABLE() returns the status
//  - in a branch, a store or a helper's argument, it ends the hit, which is counted
//
// Statuses are combined with OR and have no branches, which would multiply the verifier's work.

#include "compiler/passes/probe.h"
#include "compiler/passes/services.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace probec {
namespace {

// Whether `object` is memory that BPF can use directly: its stack, the script's variables, the
// handler's arguments, or what a helper such as bpf_map_lookup_elem() returns.
bool is_own_object(const llvm::Value* object) {
    constexpr u64 traced_results[] = {35, 158, 175}; // the task twice, and its pt_regs
    if (const auto* call = llvm::dyn_cast<llvm::CallInst>(object)) {
        const auto* helper = llvm::dyn_cast<llvm::ConstantExpr>(call->getCalledOperand());
        const auto* number =
            helper != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(helper->getOperand(0)) : nullptr;
        return number != nullptr && !llvm::is_contained(traced_results, number->getZExtValue());
    }
    return llvm::isa<llvm::AllocaInst, llvm::GlobalVariable, llvm::Argument>(object);
}

const llvm::Value* written_by(const llvm::Instruction& instruction) {
    if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction))
        return store->getPointerOperand();
    if (llvm::isa<llvm::MemIntrinsic, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction))
        return instruction.getOperand(0);
    return nullptr;
}

class ReadChecker {
public:
    ReadChecker(llvm::Function& handler, ProbeBody& body)
        : handler_(handler), body_(body), builder_(&handler.getEntryBlock().front()),
          slot_(builder_.CreateAlloca(builder_.getInt64Ty())) {}

    void check() {
        for (llvm::Instruction* instruction : instructions_of(handler_))
            if (const llvm::Value* target = written_by(*instruction);
                target != nullptr && !is_own_memory(target))
                refuse(*instruction, "a PROBE cannot change the traced code's variables or memory; "
                                     "copy the value into a variable of your own");

        // Which loads are traced is settled first, because a rewritten load looks like any call.
        std::vector<llvm::Instruction*> in_order;
        for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&handler_))
            for (llvm::Instruction& instruction : *block) {
                in_order.push_back(&instruction);
                if (const llvm::Value* source = read_by(instruction);
                    source != nullptr && !is_own_memory(source))
                    traced_reads_.insert(&instruction);
            }
        body_.reads_memory = !traced_reads_.empty();
        for (llvm::Instruction* instruction : in_order)
            visit(*instruction);
        for (const auto& [value, status] : phis_)
            for (llvm::BasicBlock* from : value->blocks())
                status->addIncoming(status_of(value->getIncomingValueForBlock(from)), from);
        for (const auto& [place, status] : guarded_) {
            builder_.SetInsertPoint(place);
            stop_if(builder_.CreateIsNeg(status), *place, PROBEC_STOP_UNAVAILABLE);
        }
        for (const auto& [old, made] : replaced_) {
            if (!old->use_empty())
                old->replaceAllUsesWith(made);
            old->eraseFromParent();
        }
    }

private:
    static const llvm::Value* read_by(const llvm::Instruction& instruction) {
        if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&instruction))
            return copy->getRawSource();
        return llvm::isa<llvm::LoadInst>(instruction) ? instruction.getOperand(0) : nullptr;
    }

    llvm::Value* status_of(llvm::Value* value) {
        llvm::Value* status = statuses_.lookup(value);
        return status != nullptr ? status : builder_.getInt64(0);
    }

    llvm::Value* either(llvm::Value* a, llvm::Value* b) {
        return llvm::isa<llvm::Constant>(a)   ? b
               : llvm::isa<llvm::Constant>(b) ? a
                                              : builder_.CreateOr(a, b);
    }

    llvm::Value* status_of_operands(llvm::Instruction& instruction) {
        llvm::Value* status = builder_.getInt64(0);
        for (llvm::Value* operand : instruction.operands())
            status = either(status, status_of(operand));
        return status;
    }

    void guard(llvm::Instruction& place, llvm::Value* status) {
        if (!llvm::isa<llvm::Constant>(status))
            guarded_.emplace_back(&place, status);
    }

    llvm::Value* read(llvm::Value* to, llvm::Value* size, llvm::Value* from) {
        return either(
            builder_.CreateCall(handler_.getParent()->getFunction("probec_read"),
                                {to, builder_.CreateZExtOrTrunc(size, builder_.getInt32Ty()),
                                 builder_.CreatePtrToInt(from, builder_.getInt64Ty())}),
            status_of(from));
    }

    void read_value(llvm::Instruction& load) {
        const u64 size = handler_.getDataLayout().getTypeStoreSize(load.getType());
        llvm::Value* slot =
            size <= 8 ? slot_ : llvm::IRBuilder<>(slot_).CreateAlloca(load.getType());
        statuses_[&load] = read(slot, builder_.getInt64(size), load.getOperand(0));
        replaced_.emplace_back(&load, builder_.CreateLoad(load.getType(), slot));
    }

    void mark_unavailable_values(llvm::CallInst& call) {
        llvm::Value* mask = builder_.getInt64(0);
        for (unsigned i = 1; i < std::min(call.arg_size(), 65U); i++)
            mask =
                either(mask, builder_.CreateShl(
                                 builder_.CreateLShr(status_of(call.getArgOperand(i)), 63), i - 1));
        replaced_.emplace_back(&call, with_site(call, handler_.getArg(ContextParameter), mask,
                                                body_.scope->has_sites));
    }

    // Dividing by zero has no result.
    llvm::Value* status_of_division(llvm::Instruction& division) {
        llvm::Value* divisor =
            builder_.CreateZExtOrTrunc(division.getOperand(1), builder_.getInt64Ty());
        if (llvm::isa<llvm::Constant>(divisor))
            return status_of_operands(division);
        llvm::Value* is_zero = builder_.CreateIsNull(divisor);
        llvm::Value* status = either(status_of_operands(division),
                                     builder_.CreateSExt(is_zero, builder_.getInt64Ty()));
        division.setOperand(1, builder_.CreateOr(division.getOperand(1),
                                                 builder_.CreateZExt(is_zero, division.getType())));
        return status;
    }

    void visit(llvm::Instruction& instruction) {
        builder_.SetInsertPoint(&instruction);
        if (!instruction.getDebugLoc())
            builder_.SetCurrentDebugLocation(
                llvm::DILocation::get(handler_.getContext(), 0, 0, handler_.getSubprogram()));
        auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
        if (const auto use = body_.argument_uses.find(&instruction);
            use != body_.argument_uses.end()) {
            statuses_[&instruction] =
                builder_.CreateShl(handler_.getArg(UnavailableParameter), 63 - use->second);
        } else if (auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction)) {
            statuses_[phi] =
                phis_.emplace_back(phi, builder_.CreatePHI(builder_.getInt64Ty(), 2)).second;
        } else if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(&instruction)) {
            llvm::Value* yes = status_of(choice->getTrueValue());
            llvm::Value* no = status_of(choice->getFalseValue());
            llvm::Value* status =
                either(status_of(choice->getCondition()),
                       yes == no ? yes : builder_.CreateSelect(choice->getCondition(), yes, no));
            statuses_[choice] = status;
        } else if (traced_reads_.contains(&instruction) && call == nullptr) {
            read_value(instruction);
        } else if (traced_reads_.contains(&instruction)) {
            guard(*call, either(read(call->getArgOperand(0), call->getArgOperand(2),
                                     call->getArgOperand(1)),
                                status_of_operands(*call)));
            replaced_.emplace_back(call, nullptr);
        } else if (callee_name(instruction) == "probec_available") {
            replaced_.emplace_back(
                call, builder_.CreateZExt(builder_.CreateIsNotNeg(status_of_operands(*call)),
                                          call->getType()));
        } else if (is_message(instruction)) {
            mark_unavailable_values(*call);
        } else if (has_effect(instruction)) {
            guard(instruction, status_of_operands(instruction));
        } else {
            llvm::Value* status = instruction.isIntDivRem() ? status_of_division(instruction)
                                                            : status_of_operands(instruction);
            statuses_[&instruction] = status;
        }
    }

    static bool has_effect(const llvm::Instruction& instruction) {
        const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
        if (instruction.hasMetadata(unchecked_store) || (call != nullptr && call->isInlineAsm()))
            return false;
        return instruction.isTerminator() || instruction.mayReadOrWriteMemory();
    }

    llvm::Function& handler_;
    ProbeBody& body_;
    llvm::IRBuilder<> builder_;
    llvm::AllocaInst* slot_; // where a probe read of up to 8 bytes lands
    llvm::DenseSet<llvm::Instruction*> traced_reads_;
    llvm::DenseMap<llvm::Value*, llvm::Value*> statuses_;
    std::vector<std::pair<llvm::PHINode*, llvm::PHINode*>> phis_;       // each with its status
    std::vector<std::pair<llvm::Instruction*, llvm::Value*>> guarded_;  // each with a status
    std::vector<std::pair<llvm::Instruction*, llvm::Value*>> replaced_; // each with its new value
};

} // namespace

bool is_own_memory(const llvm::Value* pointer) {
    llvm::SmallVector<const llvm::Value*> objects;
    llvm::getUnderlyingObjects(pointer, objects, nullptr, 0);
    return llvm::any_of(objects, is_own_object) &&
           llvm::all_of(objects, [](const llvm::Value* object) {
               return is_own_object(object) || llvm::isa<llvm::ConstantPointerNull>(object);
           });
}

void check_reads(llvm::Function& handler, ProbeBody& body) {
    ReadChecker(handler, body).check();
}

} // namespace probec
