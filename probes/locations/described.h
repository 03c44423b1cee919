// What DWARF says of one variable at a marker, in the terms that the checks for staleness share.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

u64 registers_in(const Expr& tree); // a bit for each
Expr without_extension(Expr tree);
const LocationRange* range_at(const std::vector<LocationRange>& ranges, Position position);
std::optional<u32> register_of(const LocationRange& range); // if that is all it describes
// The register from which an address or a formula starts.
std::optional<u32> base_register_of(const LocationRange& range);
bool begins_with_entry_value(const LocationRange& range);
// For a value that is a register plus a constant from -64 to 63.
std::optional<std::pair<u32, i64>> register_and_offset_of(const LocationRange& range);

// What the caller's source passes for a parameter of an inlined call. Empty if that is not known.
Tokens argument_for(const Function& function, size_t instance, Die parameter);

// The instance's parameter or local whose name is all of `text`, if there is one.
std::optional<Die> variable_named(const Function& function, size_t instance, Tokens text);

// Memory at a constant distance from a register.
struct Slot {
    u32 base = 0;
    u64 offset = 0;

    [[nodiscard]] bool is_stored_by(const Effects& effects) const {
        return effects.stores && effects.store_base == base &&
               offset - effects.refers_to < effects.store_size;
    }
};

std::optional<Slot> slot_of(const Piece& piece, const Arch& arch);

struct DescribedVariable {
    const Candidate& marker;
    Flow::Index at; // the marker's instruction
    Die variable;
    const Piece& piece; // all of its storage there
    std::vector<LocationRange> ranges = location_ranges(*marker.function, variable);
    std::optional<Slot> slot = slot_of(piece, marker.function->image.arch());

    [[nodiscard]] const LocationRange* range_at_marker() const;
    [[nodiscard]] bool is_on_stack(const Slot& own) const {
        return marker.function->flow().is_stack_base(own.base);
    }
};

} // namespace probec
