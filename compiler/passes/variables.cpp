// Finds which of the traced code's variables a PROBE uses, and makes them the spec's arguments.
//
// An optimised variable may be in registers, in pieces. So a load at a known offset asks for just
// those bytes, and only other uses ask for the variable's address.

#include "common/model/format.h"
#include "common/model/limits.h"
#include "compiler/passes/probe.h"
#include "compiler/passes/services.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/NoFolder.h>
#include <llvm/IR/ReplaceConstant.h>

namespace probec {
namespace {

class VariableBinder {
public:
    VariableBinder(llvm::Function& handler, ProbeBody& body) : handler_(handler), body_(body) {}

    void bind() {
        name_function();
        std::vector<llvm::Constant*> traced;
        for (llvm::GlobalObject& global : handler_.getParent()->global_objects())
            if (is_traced_global(&global))
                traced.push_back(&global);
        llvm::convertUsersOfConstantsToInstructions(traced, &handler_);
        for (llvm::Instruction* instruction : instructions_of(handler_))
            copy_printed_locals(*instruction);
        for (llvm::Instruction* instruction : instructions_of(handler_))
            if (auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction))
                bind_load(*load);
        const std::vector<llvm::Instruction*> left = instructions_of(handler_);
        for (llvm::Instruction* instruction : llvm::reverse(left))
            if (llvm::isa<llvm::GetElementPtrInst>(instruction) && instruction->use_empty())
                instruction->eraseFromParent();
        for (llvm::Instruction* instruction : instructions_of(handler_))
            bind_addresses(*instruction);
        mark_optional();
    }

private:
    struct Part {
        const TracedVariable* variable = nullptr;
        u64 offset = 0;
    };

    // __func__
    void name_function() {
        llvm::GlobalVariable* name = handler_.getParent()->getNamedGlobal("probec_function");
        if (name == nullptr || name->use_empty())
            return;
        llvm::convertUsersOfConstantsToInstructions({name}, &handler_);
        llvm::IRBuilder<> builder(&handler_.getEntryBlock().front());
        const std::set<std::string>& functions = body_.scope->functions;
        name->replaceUsesWithIf(
            functions.size() == 1 ? builder.CreateGlobalString(*functions.begin(), ".str")
                                  : builder.CreateIntToPtr(builder.getInt64(PROBEC_STRING_FUNCTION),
                                                           builder.getPtrTy()),
            [&](const llvm::Use& use) {
                const auto* user = llvm::dyn_cast<llvm::Instruction>(use.getUser());
                return user != nullptr && user->getFunction() == &handler_;
            });
    }

    // The variable that has the `size` bytes at `pointer`, if that is known.
    [[nodiscard]] Part part_at(const llvm::Value* pointer, u64 size) const {
        llvm::APInt offset(64, 0);
        const llvm::Value* base =
            pointer->stripAndAccumulateConstantOffsets(handler_.getDataLayout(), offset, true);
        const auto found = body_.variables.find(base->getName().str());
        if (found == body_.variables.end() || offset.uge(found->second.type->size) ||
            size > found->second.type->size - offset.getZExtValue())
            return {};
        return {&found->second, offset.getZExtValue()};
    }

    llvm::Value* load_argument(llvm::Instruction& place, const std::string& text) {
        const auto index =
            static_cast<size_t>(llvm::find(body_.arguments, text) - body_.arguments.begin());
        if (index == body_.arguments.size())
            body_.arguments.push_back(text);
        if (index == limits::probe_variables || !body_.scope->has_sites)
            report_error(place, body_.scope->has_sites
                                    ? "a PROBE can use at most 64 variables; split it in two"
                                    : "BEGIN, END and intervals cannot read the traced code's "
                                      "variables; save the value in a global from another PROBE");
        llvm::IRBuilder<> builder(&place);
        llvm::Value* word = builder.CreateLoad(
            builder.getInt64Ty(),
            builder.CreateConstGEP1_64(builder.getInt64Ty(), handler_.getArg(ArgumentsParameter),
                                       index));
        body_.argument_uses[word] = index % limits::probe_variables;
        return word;
    }

    void bind_load(llvm::LoadInst& load) {
        llvm::Type* type = load.getType();
        const u64 size = handler_.getDataLayout().getTypeStoreSize(type);
        const auto [variable, offset] = part_at(load.getPointerOperand(), size);
        if (variable == nullptr || !type->isIntOrPtrTy() || size > 8 || !std::has_single_bit(size))
            return;
        llvm::Value* word =
            load_argument(load, variable->type->is_scalar() && size == variable->type->size
                                    ? variable->name
                                    : "+" + std::to_string(offset) + "(&" + variable->name + "):u" +
                                          std::to_string(size * 8));
        llvm::IRBuilder<> builder(&load);
        load.replaceAllUsesWith(type->isPointerTy() ? builder.CreateIntToPtr(word, type)
                                                    : builder.CreateTrunc(word, type));
        load.eraseFromParent();
    }

    // In pr_info("%pI4", &address), the local may have no address. So a copy of it is printed.
    void copy_printed_locals(llvm::Instruction& call) {
        unsigned at = 0;
        for (const Conversion& conversion : conversions_of(format_of(call).value_or(""))) {
            at += static_cast<unsigned>(conversion.arguments() + conversion.further_values());
            const u64 size = conversion.pointee_bytes();
            if (size == 0 || size > 8 || !std::has_single_bit(size) ||
                at >= llvm::cast<llvm::CallInst>(call).arg_size() ||
                !call.getOperand(at)->getType()->isPointerTy())
                continue;
            if (const Part part = part_at(call.getOperand(at), size);
                part.variable == nullptr || !part.variable->is_local)
                continue;
            llvm::IRBuilder<llvm::NoFolder> builder(&call);
            llvm::Value* copy = llvm::IRBuilder<>(&handler_.getEntryBlock().front())
                                    .CreateAlloca(builder.getInt64Ty());
            llvm::Value* value = builder.CreateZExt(
                builder.CreateLoad(builder.getIntNTy(static_cast<unsigned>(size * 8)),
                                   call.getOperand(at)),
                builder.getInt64Ty());
            builder.CreateStore(value, copy)
                ->setMetadata(unchecked_store, llvm::MDNode::get(call.getContext(), {}));
            // The copy's address depends on the value, so it is unavailable if the value is.
            call.setOperand(at, builder.CreateGEP(builder.getInt8Ty(), copy,
                                                  builder.CreateAnd(value, builder.getInt64(0))));
        }
    }

    // What only a header declares has no debug info of its own here, and is found by its symbol.
    void bind_addresses(llvm::Instruction& user) {
        const auto* call = llvm::dyn_cast<llvm::CallInst>(&user);
        auto* phi = llvm::dyn_cast<llvm::PHINode>(&user);
        for (llvm::Use& use : user.operands()) {
            if (!is_traced_global(use) || (call != nullptr && call->isCallee(&use)))
                continue;
            const std::string symbol = use->getName().ltrim('\1').str();
            const auto found = body_.variables.find(symbol);
            llvm::Instruction& place =
                phi != nullptr ? *phi->getIncomingBlock(use)->getTerminator() : user;
            llvm::Value* word = load_argument(
                place, found != body_.variables.end() ? '&' + found->second.name : "&@" + symbol);
            llvm::Value* address = llvm::IRBuilder<>(&place).CreateIntToPtr(word, use->getType());
            if (phi != nullptr)
                phi->setIncomingValueForBlock(place.getParent(), address);
            else
                use.set(address);
        }
    }

    // It is no error if a variable that the body tests with AVAILABLE() is missing at every site.
    void mark_optional() {
        llvm::SetVector<llvm::Value*> tested;
        for (llvm::Instruction* instruction : instructions_of(handler_))
            if (callee_name(*instruction) == "probec_available")
                tested.insert(instruction);
        for (size_t i = 0; i < tested.size(); i++)
            if (const auto use = body_.argument_uses.find(tested[i]);
                use != body_.argument_uses.end()) {
                if (std::string& text = body_.arguments[use->second]; !text.ends_with('?'))
                    text += '?';
            } else if (const auto* source = llvm::dyn_cast<llvm::Instruction>(tested[i])) {
                tested.insert(source->op_begin(), source->op_end());
            }
    }

    llvm::Function& handler_;
    ProbeBody& body_;
};

} // namespace

void bind_variables(llvm::Function& handler, ProbeBody& body) {
    VariableBinder(handler, body).bind();
}

} // namespace probec
