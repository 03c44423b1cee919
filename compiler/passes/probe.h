// Turns the body of a PROBE into an ordinary handler, before LLVM's optimiser sees it.
//
// Clang compiles the body as if it were in the traced function, with that function's variables
// declared extern. These steps then run in order. They work on IR after inlining, so a load inside
// a macro or an inline function needs no special case.
#pragma once

#include "common/model/point_scope.h"
#include "common/model/record.h"

#include "compiler/compiler.h"
#include <llvm/IR/IRBuilder.h>

namespace probec {

// A variable that the body may name, with its type from the debug info.
struct TracedVariable {
    std::string name;
    const Type* type = nullptr;
    bool is_local = false;
};

struct ProbeBody {
    std::string handler;
    std::string point;
    PointScope* scope = nullptr;
    std::map<std::string, TracedVariable> variables; // by their names in IR

    // The steps fill in the rest.
    std::vector<std::string> arguments;           // for the spec
    std::map<llvm::Value*, size_t> argument_uses; // loads of an argument, with its index
    bool reads_memory = false;
    std::optional<Translation>
        translation; // if the body is a PROBEC_TRANSLATE, of which Clang sets the type
};

// The handler's parameters; see PROBE in probec/scope.h.
enum ProbeParameter : unsigned { ContextParameter, UnavailableParameter, ArgumentsParameter };

// Inlines every call, and folds what is constant. `with_assembly` are the functions whose bodies
// were left out for that reason.
void flatten(llvm::Function& handler, const std::set<std::string>& with_assembly);

// Gives printk's %pd, %pD and %pg the loads that they need.
void follow_format_members(llvm::Function& handler, PointScope& scope);

// Replaces each use of a traced variable by an argument that the prologue fetches.
void bind_variables(llvm::Function& handler, ProbeBody& body);

// For a PROBEC_TRANSLATE, in place of the remaining steps. It leaves the handler empty.
void translate_body(llvm::Function& handler, ProbeBody& body);

void lower_signed_divisions(llvm::Function& handler);

// Gives each loop a bound that the verifier can follow.
void bound_loops(llvm::Function& handler);

// Replaces loads from the traced code's memory by probe reads, and keeps the result of a failed one
// from being used as a value.
void check_reads(llvm::Function& handler, ProbeBody& body);

// Runs all of the above.
void lower_probe(llvm::Function& handler, ProbeBody& body,
                 const std::set<std::string>& with_assembly);

// What the steps share.

std::vector<llvm::Instruction*> instructions_of(llvm::Function& function);
// The name of the function that `instruction` calls directly, or "".
llvm::StringRef callee_name(const llvm::Instruction& instruction);
// Whether `value` is a variable or function of the traced code.
bool is_traced_global(const llvm::Value* value);
// Whether `pointer` is to memory that BPF can use directly, and not the traced code's.
bool is_own_memory(const llvm::Value* pointer);

// Makes `instruction` an error with this message, unless the optimiser finds it unreachable.
void refuse(llvm::Instruction& instruction, const std::string& message);
// Ends the hit before `place` if `condition` holds, and has that reported.
void stop_if(llvm::Value* condition, llvm::Instruction& place, probec_stop why);

// A store with this metadata may be of an unavailable value.
constexpr const char* unchecked_store = "probec.unchecked";

} // namespace probec
