// Tells what type of object a register points into, at an instruction.
//
// The answer comes from a pointer variable that DWARF has in the register. If there is none, the
// register is followed back through moves, additions and loads of members.
#pragma once

#include "probes/sites/function.h"

namespace probec {

struct PointerInto {
    const Type* object = nullptr;
    u64 offset = 0; // from its start; it wraps if the pointer is before that
};

class PointerTypes {
public:
    explicit PointerTypes(const Function& function);

    // For the state before the instruction. Casts give several answers.
    [[nodiscard]] std::vector<PointerInto> of(u32 number, Flow::Index at, int depth = 0) const;

private:
    struct Holding {
        Range code;
        u32 number = 0;
        PointerInto pointer;
    };

    void add_variable(Die variable, const std::vector<Range>& scope);
    bool add_described(std::vector<PointerInto>& found, u32 number, u64 address) const;
    void add_written(std::vector<PointerInto>& found, u32 number, Flow::Index at, int depth) const;

    const Function& function_;
    std::vector<Holding> holdings_;
};

// A tree that is a register plus a constant, as these two.
std::optional<std::pair<u32, u64>> register_and_offset(const Expr& tree);

// Visits `type`, and each member and element within it that has the byte at `offset`, with the
// offset in that.
void for_each_part_at(const Type& type, u64 offset,
                      const std::function<void(const Type&, u64)>& visit);

} // namespace probec
