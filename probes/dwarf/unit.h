#pragma once

#include "probes/dwarf/line_table.h"

namespace probec {

// A line of source, or with a column a candidate in it.
struct SourceSpot {
    std::string_view file_name; // without its directory
    u64 line = 0;
    u64 column = 0;
    bool operator==(const SourceSpot&) const = default;
};

// One compilation unit, and how far its compiler's word can be taken.
class Unit {
public:
    Unit(const DebugInfo& debug_info, Die unit);

    [[nodiscard]] const LineTable& lines() const { return **lines_; }
    [[nodiscard]] SourceSpot declaration_of(Die die) const;
    [[nodiscard]] SourceSpot call_of(Die inlined) const;
    [[nodiscard]] SourceSpot candidate_of(const Row& row) const;
    [[nodiscard]] std::string declaring_file(Die die) const;
    // An entry of this unit's part of .debug_addr.
    [[nodiscard]] u64 indexed_address(u64 index) const;

    const DebugInfo& debug;
    Die root;
    u16 version = 0;
    u8 offset_size = 4;
    bool is_c = false;
    bool is_cpp = false;
    bool by_gcc = false;
    // GCC records this for the unit; Clang for each function.
    bool gcc_optimised = false;
    // GCC can mark where each statement and inlined call begins, apart from any instruction.
    bool has_markers = false;
    bool omits_tracking = false; // it says that it was built with -fno-var-tracking

private:
    [[nodiscard]] const char* foreign_file(Dwarf_Attribute attribute) const;
    [[nodiscard]] SourceSpot candidate_from(Die die, unsigned file, unsigned line,
                                            unsigned column) const;

    Lazy<std::unique_ptr<LineTable>> lines_;
};

// The expression of the location list `list` that holds at `position`, if any does. `variable`
// is the entry that has the list.
std::optional<Bytes> location_at(const Unit& unit, Die variable, Dwarf_Attribute list,
                                 Position position);

} // namespace probec
