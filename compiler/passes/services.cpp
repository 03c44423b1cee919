// BPF has five argument registers and 512 bytes of stack, so printf cannot be a function. Each call
// becomes stores into a block that the runtime provides. Each value is stored as soon as it is
// computed, so that none is spilled to the stack.

#include "compiler/passes/services.h"

#include "common/model/format.h"
#include "common/model/record.h"
#include "compiler/object/format.h"

#include "compiler/passes/probe.h"
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace probec {
namespace {

using Builder = llvm::IRBuilder<>;

// The name of a message's call in a PROBE. It has two more arguments at the end: the mask of
// unavailable values, and the flags. The context comes after them.
constexpr llvm::StringRef site_message = "probec.site_message";
constexpr unsigned site_arguments = 3;
constexpr size_t short_message_words = 16;

u64 flags_of(llvm::StringRef callee) {
    if (callee == "printf")
        return 0;
    return callee == "probec_printk" ? PROBEC_MESSAGE_IS_LINE
                                     : PROBEC_MESSAGE_IS_LINE | PROBEC_MESSAGE_HAS_STACK;
}

struct Block {
    std::vector<llvm::Value*> words;
    u64 values = 0;
    u64 pointees = 0;
    bool is_basic = true;

    void add_pointee(size_t value, llvm::Value* size) {
        words.insert(words.end(), {words[value], size});
        pointees++;
    }
};

// How many bytes to copy for a conversion whose value is word `at`; 0 for a string.
llvm::Value* pointee_size(const Conversion& conversion, const Block& block, size_t at,
                          Builder& builder) {
    llvm::Value* most = builder.getInt64(conversion.pointee_bytes());
    if (!conversion.is_hex_dump())
        return most;
    u64 width = 1;
    llvm::StringRef(conversion.width).getAsInteger(10, width);
    llvm::Value* given = block.words[at + 1 - conversion.arguments()];
    return builder.CreateBinaryIntrinsic(llvm::Intrinsic::umin, most,
                                         conversion.width == "*" && given->getType()->isIntegerTy()
                                             ? builder.CreateZExt(given, builder.getInt64Ty())
                                             : builder.getInt64(width));
}

// Fills `block` from the arguments of a message's call. Returns an error message, or "".
std::string lay_out(Block& block, llvm::CallInst& call, std::string_view format) {
    Builder builder(&call);
    const bool in_probe = call.getCalledOperand()->getName() == site_message;
    const size_t given = call.arg_size() - 1 - (in_probe ? site_arguments : 0);
    block.words.assign(call.arg_begin() + 1, call.arg_end() - (in_probe ? 1 : 0));
    block.values = block.words.size();
    for (const llvm::Value* value : block.words)
        if (!value->getType()->isIntOrPtrTy() || value->getType()->getPrimitiveSizeInBits() > 64)
            return "printf takes integers and pointers only";
    size_t used = 0;
    for (const Conversion& conversion : conversions_of(format)) {
        const std::string name = '%' + std::string(conversion.letters);
        if (conversion.is_unknown_extension())
            return "printf has no " + name +
                   "; print the members that you want with %s or %d, or put a space after a plain "
                   "%p";
        if (conversion.follows_members() &&
            (!in_probe || llvm::isa<llvm::Constant>(call.getArgOperand(call.arg_size() - 1))))
            return "printf has " + name +
                   " only in a PROBE, which knows the kernel's structs; use one, or print the name "
                   "with %s";
        const size_t at = used + conversion.arguments() - 1;
        used += conversion.arguments() + conversion.further_values();
        if (used > given)
            return "this format needs more arguments";
        block.is_basic &= conversion.is_basic();
        if (conversion.is_string() || conversion.follows_members() ||
            conversion.pointee_bytes() != 0)
            block.add_pointee(at, pointee_size(conversion, block, at, builder));
        for (size_t level = 1; level < conversion.path_depth(); level++)
            block.add_pointee(at + level, builder.getInt64(0));
    }
    if (in_probe && given > 64)
        return "a message in a PROBE takes at most 64 arguments; split it in two";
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

u64 site_flags(const Block& block) {
    return llvm::cast<llvm::ConstantInt>(block.words[block.values - 1])->getZExtValue();
}

void end_site_message(Builder& builder, llvm::Value* format, size_t format_size,
                      llvm::Value* memory, const Block& block, u64 flags, llvm::Value* context) {
    call_service(builder, object_format::EndSiteMessage, builder.getInt32Ty(),
                 {format, builder.getInt64(format_size + 1), memory,
                  builder.getInt64(block.values | block.pointees << 16 | flags << 32), context});
}

// The block that a function's short messages share. Its first word says that it is in use.
llvm::AllocaInst* stack_block(llvm::Function& function) {
    constexpr const char* mark = "probec.block";
    for (llvm::Instruction& instruction : function.getEntryBlock())
        if (instruction.hasMetadata(mark))
            return llvm::cast<llvm::AllocaInst>(&instruction);
    Builder builder(&function.getEntryBlock().front());
    llvm::AllocaInst* made =
        builder.CreateAlloca(llvm::ArrayType::get(builder.getInt64Ty(), 1 + short_message_words));
    made->setMetadata(mark, llvm::MDNode::get(function.getContext(), {}));
    return made;
}

// Sends a PROBE's message through its own copy of probec_send; see probec/scope.h.
void send_short_message(llvm::CallInst& call, size_t format_size, const Block& block,
                        llvm::Function& pattern) {
    llvm::ValueToValueMapTy copied;
    llvm::Function* sender = llvm::CloneFunction(&pattern, copied);
    for (llvm::Instruction* instruction : instructions_of(*sender))
        if (callee_name(*instruction) == "probec_end_block") {
            Builder builder(instruction);
            end_site_message(
                builder, call.getArgOperand(0), format_size,
                builder.CreateConstGEP1_64(builder.getInt64Ty(), instruction->getOperand(0), 1),
                block, site_flags(block) | PROBEC_MESSAGE_BY_INDEX, instruction->getOperand(1));
            instruction->eraseFromParent();
        }
    Builder builder(&call);
    llvm::Value* memory = stack_block(*call.getFunction());
    for (size_t i = 0; i <= short_message_words; i++) {
        llvm::Value* word =
            i - 1 < block.words.size() ? block.words[i - 1] : builder.getInt64(i == 0 ? 1 : 0);
        builder.CreateStore(
            word->getType()->isPointerTy() ? word : builder.CreateSExt(word, builder.getInt64Ty()),
            builder.CreateConstGEP1_64(builder.getInt64Ty(), memory, i));
    }
    builder.CreateCall(
        sender, {memory, (site_flags(block) & PROBEC_MESSAGE_HAS_SITE) == 0
                             ? builder.getInt64(0)
                             : call_service(builder, object_format::SiteIndex, builder.getInt64Ty(),
                                            {call.getArgOperand(call.arg_size() - 1)})});
}

void lower_message(llvm::CallInst& call, ServiceNeeds& needs) {
    const auto format = format_of(call);
    Block block;
    if (const std::string fault =
            format ? lay_out(block, call, *format) : "printf's format must be a string literal";
        !fault.empty())
        return report_error(call, fault);
    const bool in_probe = call.getCalledOperand()->getName() == site_message;
    const bool dumps_stack = in_probe && (site_flags(block) & PROBEC_MESSAGE_HAS_STACK) != 0;
    needs = {std::max(needs.version, block.is_basic && !in_probe ? 2 : 3),
             needs.dumps_stack || dumps_stack};
    if (llvm::Function* pattern = call.getModule()->getFunction("probec_send");
        pattern != nullptr && in_probe && !dumps_stack && block.words.size() <= short_message_words)
        return send_short_message(call, format->size(), block, *pattern);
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
    if (in_probe)
        end_site_message(builder, call.getArgOperand(0), format->size(), memory, block,
                         site_flags(block), call.getArgOperand(call.arg_size() - 1));
    else
        call_service(builder, object_format::EndMessage, builder.getInt32Ty(),
                     {call.getArgOperand(0), builder.getInt64(format->size() + 1), memory,
                      builder.getInt64(block.values), builder.getInt64(block.pointees)});
}

void lower_exit(llvm::CallInst& call, ServiceNeeds& needs) {
    Builder builder(&call);
    needs.version = std::max(needs.version, 2);
    call_service(builder, object_format::Exit, builder.getInt32Ty(),
                 {call.arg_size() != 0 ? call.getArgOperand(0) : builder.getInt32(0)});
}

// A printk in an ordinary handler has no site, and all its values are available.
void add_no_site(llvm::CallInst& call, ServiceNeeds& /*needs*/) {
    Builder builder(&call);
    with_site(call, llvm::ConstantPointerNull::get(builder.getPtrTy()), builder.getInt64(0), false);
}

void lower_calls(llvm::Function* function, void (*lower)(llvm::CallInst&, ServiceNeeds&),
                 ServiceNeeds& needs) {
    if (function == nullptr || !function->isDeclaration())
        return;
    for (llvm::User* user : std::vector(function->user_begin(), function->user_end())) {
        auto* call = llvm::dyn_cast<llvm::CallInst>(user);
        if (call == nullptr || call->getCalledOperand() != function)
            continue;
        lower(*call, needs);
        if (!call->getType()->isVoidTy())
            call->replaceAllUsesWith(llvm::Constant::getNullValue(call->getType()));
        call->eraseFromParent();
    }
    if (function->use_empty())
        function->eraseFromParent();
}

} // namespace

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

bool is_short_message(const llvm::Instruction& message) {
    size_t words =
        message.getNumOperands(); // the format and the callee count for the mask and the flags
    for (const Conversion& conversion : conversions_of(format_of(message).value_or("")))
        if (conversion.is_string() || conversion.follows_members() ||
            conversion.pointee_bytes() != 0)
            words += 2 * std::max<size_t>(conversion.path_depth(), 1);
    return words <= short_message_words &&
           (flags_of(callee_name(message)) & PROBEC_MESSAGE_HAS_STACK) == 0;
}

bool is_message(const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    const auto* callee =
        call != nullptr ? llvm::dyn_cast<llvm::Function>(call->getCalledOperand()) : nullptr;
    return callee != nullptr && callee->isDeclaration() &&
           llvm::is_contained<llvm::StringRef>(
               {"printf", "probec_printk", "probec_warn", "dump_stack", site_message},
               callee->getName());
}

std::optional<std::string_view> format_of(const llvm::Instruction& instruction) {
    llvm::StringRef format;
    if (!is_message(instruction) || llvm::cast<llvm::CallInst>(instruction).arg_size() == 0 ||
        !llvm::getConstantStringInfo(instruction.getOperand(0), format))
        return std::nullopt;
    return format;
}

llvm::CallInst* with_site(llvm::CallInst& call, llvm::Value* context, llvm::Value* unavailable,
                          bool has_site) {
    Builder builder(&call);
    u64 flags = flags_of(call.getCalledOperand()->getName());
    flags = has_site ? flags | PROBEC_MESSAGE_HAS_SITE : flags & PROBEC_MESSAGE_IS_LINE;
    std::vector<llvm::Value*> arguments(call.arg_begin(), call.arg_end());
    if (arguments.empty())
        arguments.push_back(builder.CreateGlobalString("Call Trace:", ".str"));
    arguments.insert(arguments.end(), {unavailable, builder.getInt64(flags), context});
    return builder.CreateCall(
        call.getModule()->getOrInsertFunction(site_message,
                                              llvm::FunctionType::get(builder.getInt32Ty(), true)),
        arguments);
}

void report_error(const llvm::Instruction& place, const std::string& message) {
    place.getContext().diagnose(
        llvm::DiagnosticInfoUnsupported(*place.getFunction(), message, place.getDebugLoc()));
}

ServiceNeeds lower_services(llvm::Module& module) {
    ServiceNeeds needs;
    for (const char* name : {"probec_printk", "probec_warn"})
        lower_calls(module.getFunction(name), add_no_site, needs);
    for (const llvm::StringRef name : {llvm::StringRef("printf"), site_message})
        lower_calls(module.getFunction(name), lower_message, needs);
    lower_calls(module.getFunction("probec_exit"), lower_exit, needs);
    if (llvm::Function* pattern = module.getFunction("probec_send");
        pattern != nullptr && module.getFunction("probec_end_block") != nullptr)
        pattern->eraseFromParent();
    return needs;
}

} // namespace probec
