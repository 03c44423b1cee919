#include "compiler/passes/handlers.h"

#include "compiler/object/format.h"
#include "compiler/passes/services.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/JSON.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace probec {
namespace {

constexpr unsigned argument_registers = 5;
constexpr unsigned fixed_parameters = 2; // ctx and err

bool needs_block(const llvm::Function& function) {
    return function.arg_size() > argument_registers &&
           llvm::all_of(
               function.args(),
               [](const llvm::Argument& argument) { return argument.getType()->isIntOrPtrTy(); }) &&
           llvm::none_of(function.users(), llvm::IsaPred<llvm::CallBase>);
}

llvm::Value* load_argument(llvm::IRBuilder<>& builder, llvm::Value* block, unsigned index,
                           llvm::Type* type) {
    llvm::Value* slot = builder.CreateConstInBoundsGEP1_64(builder.getInt64Ty(), block, index);
    if (type->isPointerTy())
        return builder.CreateLoad(type, slot);
    llvm::Value* word = builder.CreateLoad(builder.getInt64Ty(), slot);
    return type->isIntegerTy(1) ? builder.CreateIsNotNull(word)
                                : builder.CreateSExtOrTrunc(word, type);
}

// Rewrites a handler to take (ctx, err, block). Its debug info is unchanged, so BTF still lists the
// parameters that the user wrote.
llvm::Function* take_block(llvm::Function& old) {
    llvm::LLVMContext& context = old.getContext();
    auto* type = llvm::FunctionType::get(
        old.getReturnType(),
        {old.getArg(0)->getType(), old.getArg(1)->getType(), llvm::PointerType::getUnqual(context)},
        false);
    llvm::Function* made = llvm::Function::Create(type, old.getLinkage(), "", old.getParent());
    made->copyAttributesFrom(&old);
    made->setAttributes(llvm::AttributeList::get(context, old.getAttributes().getFnAttrs(),
                                                 old.getAttributes().getRetAttrs(), {}));
    made->copyMetadata(&old, 0);
    made->takeName(&old);
    made->splice(made->begin(), &old);

    llvm::IRBuilder<> builder(&made->getEntryBlock(), made->getEntryBlock().begin());
    for (llvm::Argument& argument : old.args()) {
        const unsigned index = argument.getArgNo();
        argument.replaceAllUsesWith(
            index < fixed_parameters ? made->getArg(index)
                                     : load_argument(builder, made->getArg(fixed_parameters),
                                                     index - fixed_parameters, argument.getType()));
    }
    old.replaceAllUsesWith(made);
    old.eraseFromParent();
    return made;
}

void add_section(llvm::Module& module, llvm::json::Object description) {
    std::string text;
    llvm::raw_string_ostream(text) << llvm::json::Value(std::move(description));
    llvm::Constant* bytes = llvm::ConstantDataArray::getString(module.getContext(), text, false);
    auto* variable = new llvm::GlobalVariable(
        module, bytes->getType(), true, llvm::GlobalValue::InternalLinkage, bytes, "probec.info");
    variable->setSection(object_format::section);
    llvm::appendToCompilerUsed(module, {variable});
}

} // namespace

void lower_probes(llvm::Module& module, std::deque<ProbeBody>& probes,
                  const std::set<std::string>& with_assembly) {
    for (ProbeBody& probe : probes)
        if (llvm::Function* handler = module.getFunction(probe.handler))
            lower_probe(*handler, probe, with_assembly);
    if (probes.empty())
        return;
    // The routines of probec/scope.h were kept only for this.
    llvm::removeFromUsedLists(module, [](const llvm::Constant* used) {
        return llvm::isa<llvm::Function>(used) && used->getName().starts_with("probec_");
    });
}

void drop_discarded(llvm::Module& module) {
    llvm::removeFromUsedLists(module, [](const llvm::Constant* used) {
        const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(used);
        return variable != nullptr && variable->getSection().starts_with(".discard");
    });
}

void demote_handlers(llvm::Module& module, const std::set<std::string>& names) {
    llvm::removeFromUsedLists(
        module, [&](const llvm::Constant* used) { return names.contains(used->getName().str()); });
    for (llvm::Function& function : module)
        if (names.contains(function.getName().str())) {
            function.setSection("");
            function.setLinkage(llvm::GlobalValue::InternalLinkage);
            function.removeFnAttr(llvm::Attribute::NoInline);
            function.addFnAttr(llvm::Attribute::AlwaysInline);
        }
}

void prepare_handlers(llvm::Module& module, const std::string& headers, VersionUses version,
                      const std::deque<ProbeBody>& probes) {
    const ServiceNeeds needs = lower_services(module);
    llvm::json::Object description{{"version", probes.empty() ? needs.version : 3}};
    if (needs.dumps_stack)
        description["dumps_stack"] = true;
    if (!headers.empty())
        description["kernel_headers"] = llvm::json::isUTF8(headers) ? headers : "?";

    // Old scripts put LINUX_VERSION_CODE in SEC("version"). Nothing reads that section, so such a
    // use does not tie the object to a kernel version.
    if (version.count > llvm::count_if(module.globals(), [](const llvm::GlobalVariable& variable) {
            return variable.getSection() == "version";
        }))
        description["kernel_version"] = version.code;

    std::vector<llvm::Function*> found;
    for (llvm::Function& function : module)
        if (function.hasSection() && !function.isDeclaration())
            found.push_back(&function);

    llvm::json::Object handlers;
    for (llvm::Function* function : found) {
        const bool block = needs_block(*function);
        if (block)
            function = take_block(*function);
        llvm::json::Object entry{{"convention", block ? "block" : "registers"}};
        for (const ProbeBody& probe : probes)
            if (probe.handler == function->getName())
                entry =
                    llvm::json::Object{{"convention", "probe"},
                                       {"point_size", probe.point.size()},
                                       {"reads_memory", probe.reads_memory},
                                       {"build_ids", llvm::json::Array(probe.scope->build_ids)}};
        if (const llvm::DISubprogram* source = function->getSubprogram()) {
            const llvm::StringRef file = source->getFilename();
            entry["file"] = llvm::json::isUTF8(file) ? file.str() : llvm::json::fixUTF8(file);
            entry["line"] = source->getLine();
        }
        handlers[function->getName().str()] = std::move(entry);
    }
    description["handlers"] = std::move(handlers);
    add_section(module, std::move(description));
}

} // namespace probec
