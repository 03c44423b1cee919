#pragma once

#include "probes/dwarf/die.h"
#include "probes/types/type.h"

#include <unordered_map>

namespace probec {

// Whether a unit was compiled with the kernel's randstruct plugin for GCC. That shuffles a struct's
// members only after GCC has described them.
bool shuffles_structs(Die unit);

constexpr const char* build_without_shuffling =
    "build the kernel with CONFIG_RANDSTRUCT_NONE, or with Clang";

class DwarfTypes {
public:
    // Converts a type's own DIE.
    const Type* type(Die die, int depth = 0);
    // Converts DW_AT_type: the type of a variable or member, or a function's result.
    const Type* type_of(Die die, int depth = 0);
    const Type* pointer_to(const Type* target) { return store_.pointer_to(target); }

private:
    const Type* convert(Die die, int depth);
    const Type* array(Die die, int depth);
    const Type* enumeration(Die die, int depth);
    const Type* record(Die die);
    std::vector<Member> members(Die die);
    Variants variants(Die die);
    std::vector<VirtualBase> virtual_bases(Die die);

    TypeStore store_;
    const Type* void_ = store_.add({});
    std::unordered_map<const void*, const Type*> converted_;
};

} // namespace probec
