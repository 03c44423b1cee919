// The verifier follows every turn of a loop. It gives up after a million instructions, or with
// 8,192 branches still to follow. So each loop that has no small bound of its own gets a counter,
// whose limit is as high as an estimate of that work allows.

#include "compiler/passes/probe.h"
#include "compiler/passes/services.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>

namespace probec {
namespace {

constexpr u64 most_turns = 1024;
constexpr u64 most_own_turns = 256; // a loop that is known to end by then needs no counter

struct VerifierWork {
    u64 instructions = 0;
    u64 branches = 0;

    void add(const VerifierWork& part, u64 times) {
        instructions = llvm::SaturatingMultiplyAdd(part.instructions, times, instructions);
        branches = llvm::SaturatingMultiplyAdd(part.branches, times, branches);
    }
};

// The estimate is rough, and the user waits for the verifier, so this is well below its limits.
constexpr VerifierWork affordable{100'000, 4000};

VerifierWork work_for(const llvm::Instruction& instruction) {
    if (is_message(instruction) && is_short_message(instruction))
        return {60, 0};
    if (is_message(instruction))
        return {3000 + (u64{60} * instruction.getNumOperands()),
                20 + u64{instruction.getNumOperands()}};
    if (llvm::isa<llvm::LoadInst>(instruction))
        return {20, 1};
    if (instruction.isTerminator() && instruction.getNumSuccessors() > 1)
        return {20, instruction.getNumSuccessors()}; // one of them for an unavailable condition
    return {1, llvm::isa<llvm::SelectInst>(instruction) ? 1U : 0U};
}

bool is_in_string_routine(const llvm::Instruction& instruction) {
    const llvm::DILocation* place = instruction.getDebugLoc().get();
    return place != nullptr &&
           place->getScope()->getSubprogram()->getName().starts_with("probec_instead_str");
}

// The most turns that the loop can make, or 0. Where strcmp or the like walks a literal, it ends at
// the NUL.
u64 own_bound(const llvm::Loop& loop, llvm::ScalarEvolution& evolution) {
    for (llvm::BasicBlock* block : loop.blocks())
        for (llvm::Instruction& instruction : *block) {
            llvm::Value* address =
                llvm::isa<llvm::LoadInst>(instruction) ? instruction.getOperand(0) : nullptr;
            const auto* walk =
                address != nullptr
                    ? llvm::dyn_cast<llvm::SCEVAddRecExpr>(evolution.getSCEV(address))
                    : nullptr;
            llvm::StringRef text;
            if (walk != nullptr && walk->getLoop() == &loop && is_in_string_routine(instruction) &&
                llvm::getConstantStringInfo(llvm::getUnderlyingObject(address, 0), text))
                return text.size() + 1;
        }
    return evolution.getSmallConstantMaxTripCount(&loop);
}

// Whether `value` goes into an index of the script's own memory, where the verifier must know it.
bool indexes_own_memory(llvm::Value* value) {
    llvm::SetVector<llvm::Value*> derived;
    derived.insert(value);
    for (size_t i = 0; i < derived.size(); i++)
        for (llvm::User* user : derived[i]->users()) {
            if (llvm::isa<llvm::GetElementPtrInst>(user) && is_own_memory(user))
                return true;
            if (llvm::isa<llvm::CastInst, llvm::BinaryOperator, llvm::PHINode, llvm::SelectInst>(
                    user))
                derived.insert(user);
        }
    return false;
}

class LoopBounder {
public:
    LoopBounder(llvm::Function& handler, llvm::LoopInfo& loops, llvm::ScalarEvolution& evolution)
        : handler_(handler), loops_(loops) {
        for (const llvm::Loop* loop : loops.getLoopsInPreorder())
            if (const u64 turns = own_bound(*loop, evolution);
                turns != 0 && turns <= most_own_turns)
                own_bounds_[loop] = turns;
    }

    void bound() {
        u64 limit = most_turns;
        while (limit > 2 && !fits(limit))
            limit -= std::max<u64>(limit / 16, 1);
        std::vector<llvm::Instruction*> tests;
        for (const llvm::Loop* loop : loops_.getLoopsInPreorder())
            if (!own_bounds_.contains(loop)) {
                hide_start_values(*loop);
                tests.push_back(add_counter(*loop, limit));
            }
        for (llvm::Instruction* test : tests)
            stop_if(test, *test->getNextNode(), PROBEC_STOP_LOOP);
    }

private:
    [[nodiscard]] bool fits(u64 limit) const {
        VerifierWork all;
        for (const llvm::BasicBlock& block : handler_) {
            u64 turns = 1;
            for (const llvm::Loop* loop = loops_.getLoopFor(&block); loop != nullptr;
                 loop = loop->getParentLoop())
                turns = llvm::SaturatingMultiply(
                    turns, own_bounds_.contains(loop) ? own_bounds_.at(loop) : limit);
            for (const llvm::Instruction& instruction : block)
                all.add(work_for(instruction), turns);
        }
        return all.instructions <= affordable.instructions && all.branches <= affordable.branches;
    }

    // The verifier knows a variable that counts from a constant, and so would follow the code after
    // the
    // loop once for each turn. Counting from a zero that it cannot see makes those states equal.
    void hide_start_values(const llvm::Loop& loop) {
        for (llvm::PHINode& phi : loop.getHeader()->phis())
            for (llvm::Use& start : phi.incoming_values())
                if (llvm::BasicBlock* from = phi.getIncomingBlock(start);
                    phi.getType()->isIntegerTy() && !phi.getType()->isIntegerTy(1) &&
                    !loop.contains(from) && !indexes_own_memory(&phi)) {
                    llvm::IRBuilder<> builder(from->getTerminator());
                    phi.setIncomingValueForBlock(
                        from, builder.CreateAdd(start,
                                                builder.CreateTrunc(hidden_zero(), phi.getType())));
                }
    }

    llvm::Value* hidden_zero() {
        if (hidden_zero_ == nullptr) {
            llvm::IRBuilder<> builder(&*handler_.getEntryBlock().getFirstInsertionPt());
            builder.SetCurrentDebugLocation(
                llvm::DILocation::get(handler_.getContext(), 0, 0, handler_.getSubprogram()));
            hidden_zero_ =
                builder.CreateCall(handler_.getParent()->getFunction("probec_hidden_zero"));
        }
        return hidden_zero_;
    }

    // Returns the test of whether the loop has reached `limit`.
    static llvm::Instruction* add_counter(const llvm::Loop& loop, u64 limit) {
        llvm::BasicBlock* header = loop.getHeader();
        llvm::IRBuilder<> builder(header, header->begin());
        llvm::PHINode* turn = builder.CreatePHI(builder.getInt64Ty(), 2);
        builder.SetInsertPoint(&*header->getFirstInsertionPt());
        llvm::Value* next = builder.CreateAdd(turn, builder.getInt64(1));
        for (llvm::BasicBlock* from : llvm::predecessors(header))
            turn->addIncoming(loop.contains(from) ? next : builder.getInt64(0), from);
        auto* test =
            llvm::cast<llvm::Instruction>(builder.CreateICmpUGT(turn, builder.getInt64(limit)));
        test->getNextNode()->setDebugLoc(loop.getStartLoc());
        return test;
    }

    llvm::Function& handler_;
    llvm::LoopInfo& loops_;
    llvm::Value* hidden_zero_ = nullptr;
    std::map<const llvm::Loop*, u64> own_bounds_;
};

} // namespace

void bound_loops(llvm::Function& handler) {
    llvm::FunctionAnalysisManager analyses;
    llvm::PassBuilder().registerFunctionAnalyses(analyses);
    LoopBounder(handler, analyses.getResult<llvm::LoopAnalysis>(handler),
                analyses.getResult<llvm::ScalarEvolutionAnalysis>(handler))
        .bound();
}

} // namespace probec
