// BPF has five argument registers and 512 bytes of stack, so printf cannot be a function. Each call
// becomes stores into a block that the runtime provides. Each value is stored as soon as it is
// computed, so that none is spilled to the stack.

#include "compiler/passes/services.h"

#include "common/model/format.h"
#include "common/model/record.h"
#include "compiler/object/format.h"

#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace probec {
namespace {

using Builder = llvm::IRBuilder<>;

llvm::Value* call_service(Builder& builder, object_format::Service service, llvm::Type* result,
                          llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments)
        types.push_back(argument->getType());
    return builder.CreateCall(
        llvm::FunctionType::get(result, types, false),
        builder.CreateIntToPtr(builder.getInt64(static_cast<u64>(service)), builder.getPtrTy()),
        arguments);
}

struct Block {
    std::vector<llvm::Value*> words;
    u64 values = 0;
    u64 pointees = 0;
};

// Fills `block` from the arguments of a printf call. Returns an error message, or "".
std::string lay_out(Block& block, llvm::CallInst& call, std::string_view format) {
    Builder builder(&call);
    block.words.assign(call.arg_begin() + 1, call.arg_end());
    block.values = block.words.size();
    for (const llvm::Value* value : block.words)
        if (!value->getType()->isIntOrPtrTy() || value->getType()->getPrimitiveSizeInBits() > 64)
            return "printf takes integers and pointers only";
    size_t used = 0;
    for (size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%')) {
        format.remove_prefix(at + 1);
        const Conversion conversion = take_conversion(format);
        used += size_t{conversion.width == "*"} + (conversion.precision == ".*") +
                conversion.takes_value();
        if (conversion.is_unknown_extension())
            return "printf has no %" + std::string(conversion.letters) +
                   "; print the members that you want with %s or %d, or put a space after a plain "
                   "%p";
        if (used > block.values)
            return "this format needs more arguments";
        if (conversion.is_string() || conversion.address_bytes() != 0) {
            block.words.insert(block.words.end(), {block.words[used - 1],
                                                   builder.getInt64(conversion.address_bytes())});
            block.pointees++;
        }
    }
    return block.words.size() > PROBEC_PRINTF_WORDS
               ? "printf takes at most 512 arguments, with a string counting as three"
               : "";
}

// Where to store `value`: right after its definition if the call post-dominates that and is its
// only use, or else at the call.
llvm::Instruction* earliest_store(llvm::Value* value, llvm::CallInst& call,
                                  const llvm::PostDominatorTree& later) {
    auto* source = llvm::dyn_cast<llvm::Instruction>(value);
    if (source == nullptr || llvm::isa<llvm::AllocaInst>(source) || source->isTerminator() ||
        !later.dominates(&call, source) || !source->hasOneUse())
        return &call;
    return llvm::isa<llvm::PHINode>(source) ? &*source->getParent()->getFirstInsertionPt()
                                            : source->getNextNode();
}

void lower_printf(llvm::CallInst& call) {
    llvm::StringRef format;
    Block block;
    const std::string fault =
        call.arg_size() != 0 && llvm::getConstantStringInfo(call.getArgOperand(0), format)
            ? lay_out(block, call, format)
            : "printf's format must be a string literal";
    if (!fault.empty()) {
        call.getContext().diagnose(
            llvm::DiagnosticInfoUnsupported(*call.getFunction(), fault, call.getDebugLoc()));
        return;
    }
    const llvm::PostDominatorTree later(*call.getFunction());
    std::vector<llvm::Instruction*> places;
    llvm::Instruction* first = &call;
    for (llvm::Value* word : block.words)
        if (places.emplace_back(earliest_store(word, call, later)) != first &&
            later.dominates(first, places.back()))
            first = places.back();

    Builder builder(first);
    llvm::Value* memory =
        call_service(builder, object_format::BeginMessage, builder.getPtrTy(), {});
    for (size_t i = 0; i < block.words.size(); i++) {
        builder.SetInsertPoint(places[i]);
        builder.CreateStore(block.words[i]->getType()->isPointerTy()
                                ? block.words[i]
                                : builder.CreateSExt(block.words[i], builder.getInt64Ty()),
                            builder.CreateConstGEP1_64(builder.getInt64Ty(), memory, i), true);
    }
    builder.SetInsertPoint(&call);
    call_service(builder, object_format::EndMessage, builder.getInt32Ty(),
                 {call.getArgOperand(0), builder.getInt64(format.size() + 1), memory,
                  builder.getInt64(block.values), builder.getInt64(block.pointees)});
}

void lower_exit(llvm::CallInst& call) {
    Builder builder(&call);
    call_service(builder, object_format::Exit, builder.getInt32Ty(),
                 {call.arg_size() != 0 ? call.getArgOperand(0) : builder.getInt32(0)});
}

bool lower_calls(llvm::Function* function, void (*lower)(llvm::CallInst&)) {
    if (function == nullptr || !function->isDeclaration())
        return false;
    for (llvm::User* user : std::vector(function->user_begin(), function->user_end())) {
        auto* call = llvm::dyn_cast<llvm::CallInst>(user);
        if (call == nullptr || call->getCalledOperand() != function)
            continue;
        lower(*call);
        if (!call->getType()->isVoidTy())
            call->replaceAllUsesWith(llvm::Constant::getNullValue(call->getType()));
        call->eraseFromParent();
    }
    if (function->use_empty())
        function->eraseFromParent();
    return true;
}

} // namespace

bool lower_services(llvm::Module& module) {
    const bool prints = lower_calls(module.getFunction("printf"), lower_printf);
    return lower_calls(module.getFunction("probec_exit"), lower_exit) || prints;
}

} // namespace probec
