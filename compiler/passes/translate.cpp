// Turns the IR of a body without loops into one expression tree. Each value's tree is zero-extended
// from its width, and each phi becomes the branches that lead to it.
#include "common/model/limits.h"
#include "compiler/passes/last_pass.h"
#include "compiler/passes/probe.h"
#include "compiler/passes/services.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

namespace probec {
namespace {

class Translator {
public:
    Translator(llvm::Function& handler, const ProbeBody& body)
        : layout_(handler.getDataLayout()), dominators_(handler), body_(body) {}

    Expr tree_of(llvm::Value* value) {
        if (const Expr known = trees_.lookup(value))
            return known;
        const bool is_scalar = value->getType()->isIntOrPtrTy() && bits_of(value) <= 64;
        const Expr made =
            is_scalar ? expr::extend(compute(value), bits_of(value), false) : unsupported();
        return trees_[value] = made->weight <= limits::expression_nodes ? made : unsupported();
    }

    bool is_complete = true;

private:
    Expr unsupported() {
        is_complete = false;
        return expr::constant(0);
    }

    [[nodiscard]] u64 bits_of(const llvm::Value* value) const {
        return layout_.getTypeSizeInBits(value->getType());
    }

    Expr signed_tree_of(llvm::Value* value) {
        return expr::extend(tree_of(value), bits_of(value), true);
    }

    // The phi's value when control goes from one block to another.
    Expr along(const llvm::PHINode& phi, const llvm::BasicBlock* from, const llvm::BasicBlock* to) {
        return to == phi.getParent() ? tree_of(phi.getIncomingValueForBlock(from)) : after(phi, to);
    }

    Expr after(const llvm::PHINode& phi, const llvm::BasicBlock* block) {
        if (const Expr known = paths_.lookup({&phi, block}))
            return known;
        const llvm::Instruction* end = block->getTerminator();
        if (end->getNumSuccessors() == 0 || !llvm::isPotentiallyReachable(block, phi.getParent()))
            return expr::failure();
        Expr made = along(phi, block, end->getSuccessor(0));
        if (const auto* choice = llvm::dyn_cast<llvm::SwitchInst>(end))
            for (const auto& one : choice->cases())
                made = expr::select(expr::binary(Op::Equal, tree_of(choice->getCondition()),
                                                 one.getCaseValue()->getZExtValue()),
                                    along(phi, block, one.getCaseSuccessor()), made);
        else if (end->getNumSuccessors() == 2)
            made = expr::select(tree_of(end->getOperand(0)), made,
                                along(phi, block, end->getSuccessor(1)));
        return paths_[{&phi, block}] =
                   made->weight <= limits::expression_nodes ? made : unsupported();
    }

    Expr element_address(const llvm::GEPOperator& element) {
        Expr address = tree_of(element.getOperand(0));
        for (auto step = llvm::gep_type_begin(element); step != llvm::gep_type_end(element); ++step)
            if (llvm::StructType* record = step.getStructTypeOrNull())
                address = expr::plus(address,
                                     layout_.getStructLayout(record)->getElementOffset(
                                         static_cast<unsigned>(tree_of(step.getOperand())->value)));
            else
                address = expr::binary(Op::Add, address,
                                       expr::binary(Op::Multiply, signed_tree_of(step.getOperand()),
                                                    u64{step.getSequentialElementStride(layout_)}));
        return address;
    }

    Expr compare(const llvm::ICmpInst& test) {
        const auto side = [&](unsigned index) {
            return test.isSigned() ? signed_tree_of(test.getOperand(index))
                                   : tree_of(test.getOperand(index));
        };
        const auto predicate = test.getPredicate();
        if (test.isEquality())
            return expr::binary(predicate == llvm::ICmpInst::ICMP_EQ ? Op::Equal : Op::NotEqual,
                                side(0), side(1));
        const unsigned first =
            llvm::ICmpInst::isLT(predicate) || llvm::ICmpInst::isGE(predicate) ? 0 : 1;
        const Expr less = expr::binary(test.isSigned() ? Op::LessSigned : Op::LessUnsigned,
                                       side(first), side(1 - first));
        return test.isStrictPredicate() ? less : expr::binary(Op::Equal, less, 0);
    }

    Expr signed_quotient(const llvm::Operator& division) {
        return expr::binary(Op::DivideSigned, signed_tree_of(division.getOperand(0)),
                            signed_tree_of(division.getOperand(1)));
    }

    Expr result_of(const llvm::CallInst& call) {
        if (call.isInlineAsm() && call.arg_size() == 1)
            return tree_of(call.getArgOperand(0)); // empty, to hide a value from the optimiser
        if (const auto* helper = llvm::dyn_cast<llvm::ConstantExpr>(call.getCalledOperand())) {
            const auto number = constant_of(tree_of(helper->getOperand(0)));
            return number == 35 ? expr::task() : number == 8 ? expr::cpu() : unsupported();
        }
        switch (call.getIntrinsicID()) {
        case llvm::Intrinsic::expect: return tree_of(call.getArgOperand(0));
        case llvm::Intrinsic::bswap:
            return expr::swap_bytes(tree_of(call.getArgOperand(0)), bits_of(&call) / 8);
        default: return unsupported();
        }
    }

    Expr compute(llvm::Value* value) {
        using llvm::Instruction;
        if (const auto use = body_.argument_uses.find(value); use != body_.argument_uses.end())
            return expr::payload(use->second);
        if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value))
            return expr::constant(number->getZExtValue());
        if (llvm::isa<llvm::ConstantPointerNull>(value))
            return expr::constant(0);
        if (llvm::isa<llvm::UndefValue>(value))
            return expr::failure();
        const auto* operation = llvm::dyn_cast<llvm::Operator>(value);
        if (operation == nullptr)
            return unsupported();
        const auto operand = [&](unsigned index) { return tree_of(operation->getOperand(index)); };
        const auto binary = [&](Op op) { return expr::binary(op, operand(0), operand(1)); };
        switch (operation->getOpcode()) {
        case Instruction::Add: return binary(Op::Add);
        case Instruction::Sub: return binary(Op::Subtract);
        case Instruction::Mul: return binary(Op::Multiply);
        case Instruction::UDiv: return binary(Op::DivideUnsigned);
        case Instruction::SDiv: return signed_quotient(*operation);
        case Instruction::SRem:
            return expr::binary(
                Op::Subtract, operand(0),
                expr::binary(Op::Multiply, signed_quotient(*operation), operand(1)));
        case Instruction::URem: return binary(Op::ModuloUnsigned);
        case Instruction::And: return binary(Op::And);
        case Instruction::Or: return binary(Op::Or);
        case Instruction::Xor: return binary(Op::Xor);
        case Instruction::Shl: return binary(Op::ShiftLeft);
        case Instruction::LShr: return binary(Op::ShiftRight);
        case Instruction::AShr:
            return expr::binary(Op::ShiftRightSigned, signed_tree_of(operation->getOperand(0)),
                                operand(1));
        case Instruction::SExt: return signed_tree_of(operation->getOperand(0));
        case Instruction::ZExt:
        case Instruction::Trunc:
        case Instruction::PtrToInt:
        case Instruction::IntToPtr:
        case Instruction::Freeze: return operand(0);
        case Instruction::Select: return expr::select(operand(0), operand(1), operand(2));
        case Instruction::Load: return expr::load(operand(0), (bits_of(value) + 7) / 8, Space::Any);
        case Instruction::GetElementPtr:
            return element_address(*llvm::cast<llvm::GEPOperator>(value));
        case Instruction::ICmp: return compare(*llvm::cast<llvm::ICmpInst>(value));
        case Instruction::Call: return result_of(*llvm::cast<llvm::CallInst>(value));
        case Instruction::PHI: {
            const auto& phi = *llvm::cast<llvm::PHINode>(value);
            return after(phi, dominators_.getNode(phi.getParent())->getIDom()->getBlock());
        }
        default: return unsupported();
        }
    }

    const llvm::DataLayout& layout_;
    llvm::DominatorTree dominators_;
    const ProbeBody& body_;
    llvm::DenseMap<const llvm::Value*, Expr> trees_;
    llvm::DenseMap<std::pair<const llvm::PHINode*, const llvm::BasicBlock*>, Expr> paths_;
};

} // namespace

void translate_body(llvm::Function& handler, ProbeBody& body) {
    llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> loops;
    llvm::FindFunctionBackedges(handler, loops);
    Translator translator(handler, body);
    Expr value;
    std::string problem = loops.empty() ? "" : "this has a loop, which an expression cannot";
    for (llvm::Instruction* instruction : instructions_of(handler))
        if (llvm::StringRef name = callee_name(*instruction); name.consume_front(refusal_prefix))
            problem = name;
        else if (llvm::isa<llvm::StoreInst, llvm::MemIntrinsic, llvm::AtomicRMWInst>(instruction))
            problem = "this stores to memory, which an expression cannot";
        else if (name == "probec_translate" && loops.empty())
            value = translator.tree_of(instruction->getOperand(0));
    if (problem.empty() && (!value || !translator.is_complete))
        problem = "this is too complex for an expression";
    if (!problem.empty())
        report_error(handler.getEntryBlock().front(), problem);
    else if (body.translation)
        body.translation = {value, body.arguments, body.translation->type,
                            body.translation->pointers};
    for (llvm::BasicBlock& block : handler)
        block.dropAllReferences();
    while (!handler.empty())
        handler.begin()->eraseFromParent();
    llvm::ReturnInst::Create(handler.getContext(),
                             llvm::BasicBlock::Create(handler.getContext(), "", &handler));
}

} // namespace probec
