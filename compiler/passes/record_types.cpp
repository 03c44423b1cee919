#include "compiler/passes/record_types.h"

#include "compiler/object/format.h"

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include <set>

namespace probec {
namespace {

// Their numbers in enum bpf_func_id.
enum RecordHelper : std::uint8_t {
    PerfEventOutput = 25,
    RingbufOutput = 130,
    RingbufReserve = 131
};

// libbpf declares a helper as a pointer that is initialised with its number.
std::uint64_t helper_called_by(const llvm::CallInst& call) {
    const llvm::Value* callee = call.getCalledOperand();
    if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(callee))
        if (const auto* pointer = llvm::dyn_cast<llvm::GlobalVariable>(load->getPointerOperand());
            pointer != nullptr && pointer->hasInitializer())
            callee = pointer->getInitializer();
    const auto* cast = llvm::dyn_cast<llvm::ConstantExpr>(callee);
    const auto* number =
        cast != nullptr ? llvm::dyn_cast<llvm::ConstantInt>(cast->getOperand(0)) : nullptr;
    return number != nullptr ? number->getZExtValue() : 0;
}

llvm::DIType* bare_type(llvm::DIType* type) {
    while (const auto* derived = llvm::dyn_cast_or_null<llvm::DIDerivedType>(type)) {
        if (derived->getTag() == llvm::dwarf::DW_TAG_pointer_type)
            break;
        type = derived->getBaseType();
    }
    return type;
}

// The type of the variable that is stored at `place`.
llvm::DIType* declared_type(llvm::Value* place) {
    llvm::SmallVector<llvm::DIGlobalVariableExpression*, 1> globals;
    if (const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(place))
        global->getDebugInfo(globals);
    if (!globals.empty())
        return bare_type(globals[0]->getVariable()->getType());
    // Assignment tracking, which Clang has on when it optimises, replaces a variable's
    // #dbg_declare.
    if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(place))
        if (const auto assignments = llvm::at::getDVRAssignmentMarkers(variable);
            !assignments.empty())
            return bare_type(assignments[0]->getVariable()->getType());
    const auto declarations = llvm::findDVRDeclares(place);
    return declarations.empty() ? nullptr : bare_type(declarations[0]->getVariable()->getType());
}

llvm::DIType* pointee_of(llvm::DIType* type) {
    const auto* pointer = llvm::dyn_cast_or_null<llvm::DIDerivedType>(type);
    return pointer != nullptr ? bare_type(pointer->getBaseType()) : nullptr;
}

class RecordFinder {
public:
    void add_call(llvm::CallInst& call) {
        const std::uint64_t helper = helper_called_by(call);
        if (helper == RingbufReserve && call.arg_size() == 3)
            follow_result(call, *call.getArgOperand(0));
        else if (helper == RingbufOutput && call.arg_size() == 4)
            follow_argument(*call.getArgOperand(1), *call.getArgOperand(0));
        else if (helper == PerfEventOutput && call.arg_size() == 5)
            follow_argument(*call.getArgOperand(3), *call.getArgOperand(1));
    }

    std::vector<std::pair<std::string, llvm::DIType*>> found; // with their maps' names

private:
    // False for void, which a wrapper has in place of its callers' types.
    bool add(llvm::DIType* type, const llvm::Value& map) {
        const std::pair entry(map.getName().str(), type);
        if (type != nullptr && llvm::isa<llvm::GlobalVariable>(map) &&
            !llvm::is_contained(found, entry) &&
            (type->getTag() == llvm::dwarf::DW_TAG_structure_type ||
             type->getTag() == llvm::dwarf::DW_TAG_union_type || type->getSizeInBits() > 8) &&
            type->getTag() != llvm::dwarf::DW_TAG_array_type)
            found.emplace_back(entry);
        return type != nullptr;
    }

    // Forwards, through variables and ?:, and out of the functions that return the pointer.
    void follow_result(llvm::Value& pointer, const llvm::Value& map) {
        if (!seen_.emplace(&pointer, &map).second)
            return;
        for (llvm::User* user : pointer.users()) {
            if (auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
                store != nullptr && store->getValueOperand() == &pointer &&
                !add(pointee_of(declared_type(store->getPointerOperand())), map))
                for (llvm::User* reader : store->getPointerOperand()->users())
                    if (llvm::isa<llvm::LoadInst>(reader))
                        follow_result(*reader, map);
            if (llvm::isa<llvm::PHINode, llvm::SelectInst>(user))
                follow_result(*user, map);
            if (auto* exit = llvm::dyn_cast<llvm::ReturnInst>(user))
                for (llvm::User* caller : exit->getFunction()->users())
                    follow_result(*caller, map);
        }
    }

    // Backwards, through variables and ?:, and to the callers of a function that is given the
    // pointer.
    void follow_argument(llvm::Value& pointer, const llvm::Value& map) {
        if (!seen_.emplace(&pointer, &map).second)
            return;
        if (auto* parameter = llvm::dyn_cast<llvm::Argument>(&pointer)) {
            for (llvm::User* user : parameter->getParent()->users())
                if (auto* call = llvm::dyn_cast<llvm::CallInst>(user);
                    call != nullptr && parameter->getArgNo() < call->arg_size())
                    follow_argument(*call->getArgOperand(parameter->getArgNo()), map);
        } else if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&pointer)) {
            if (!add(pointee_of(declared_type(load->getPointerOperand())), map))
                for (llvm::User* user : load->getPointerOperand()->users())
                    if (auto* store = llvm::dyn_cast<llvm::StoreInst>(user))
                        follow_argument(*store->getValueOperand(), map);
        } else if (llvm::isa<llvm::PHINode, llvm::SelectInst>(pointer)) {
            for (llvm::Value* choice : llvm::cast<llvm::User>(pointer).operands())
                if (choice->getType()->isPointerTy())
                    follow_argument(*choice, map);
        } else {
            add(declared_type(&pointer), map);
        }
    }

    std::set<std::pair<const llvm::Value*, const llvm::Value*>> seen_;
};

} // namespace

void carry_record_types(llvm::Module& module) {
    RecordFinder finder;
    for (llvm::Function& function : module)
        for (llvm::Instruction& instruction : llvm::instructions(function))
            if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction))
                finder.add_call(*call);
    if (finder.found.empty())
        return;
    llvm::DICompileUnit* unit = *module.debug_compile_units_begin();
    llvm::DIBuilder types(module, true, unit);
    auto* pointer = llvm::PointerType::getUnqual(module.getContext());
    for (const auto& [index, entry] : llvm::enumerate(finder.found)) {
        const std::string name =
            object_format::record_type_prefix + std::to_string(index) + '_' + entry.first;
        auto* carrier = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(name, pointer));
        carrier->setInitializer(llvm::ConstantPointerNull::get(pointer));
        carrier->setSection(".probec.records"); // libbpf makes no map of it
        carrier->addDebugInfo(types.createGlobalVariableExpression(
            unit, name, "", unit->getFile(), 0, types.createPointerType(entry.second, 64), false));
    }
    types.finalize();
}

} // namespace probec
