// What a site's arguments read from memory, by the names that the source would assign.
#pragma once

#include "common/model/site.h"
#include "probes/sites/writing_statements.h"
#include "probes/spec/spec.h"

namespace probec {

struct MemoryRead {
    Lvalue name;
    std::string_view root; // the variable that leads to it
    Expr load;

    [[nodiscard]] bool is_written_by(const Lvalue& one) const {
        if (one.kind != Lvalue::Kind::Object)
            return one == name;
        return name.kind == Lvalue::Kind::Member && one.name == root;
    }
};

std::vector<MemoryRead> reads_of(const Spec& spec, const Site& site);
// As a handler that follows pointers does, a macro, or the copy of a whole struct.
bool reads_unnamed_members(const Spec& spec, const Site& site);

} // namespace probec
