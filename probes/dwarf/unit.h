#pragma once

#include "probes/dwarf/line_table.h"

namespace probec {

// A position in the source. `column` is 0 if the debug info has none.
struct LineAndColumn {
    std::string_view file_name; // without its directory
    u64 line = 0;
    u64 column = 0;
    bool operator==(const LineAndColumn&) const = default;
};

// One compilation unit, with what DW_AT_producer says about how far to trust its debug info.
class Unit {
public:
    Unit(const DebugInfo& debug_info, Die unit);

    [[nodiscard]] const LineTable& lines() const { return **lines_; }
    [[nodiscard]] LineAndColumn declaration_of(Die die) const;
    [[nodiscard]] LineAndColumn call_of(Die inlined) const;
    [[nodiscard]] LineAndColumn source_of(const Row& row) const;
    [[nodiscard]] std::string declaring_file(Die die) const;
    // Those outside its functions, in order. An enumerator's name gives its enum.
    [[nodiscard]] std::vector<Die> declarations_of(std::string_view name) const;
    // A section with DIEs or location lists, which for a split unit is in its .dwo file.
    [[nodiscard]] Bytes section(std::string_view name) const;
    // An entry of this unit's part of .debug_addr.
    [[nodiscard]] u64 indexed_address(u64 index) const;

    const DebugInfo& debug;
    Die root;
    u16 version = 0;
    u8 offset_size = 4;
    bool is_c = false;
    bool is_cpp = false;
    bool is_rust = false;
    bool is_go = false;
    bool by_gcc = false;
    // GCC records optimisation per unit. For Clang, see Function::is_optimised.
    bool gcc_optimised = false;
    // GCC marked where each statement and inlined call begins, with is_stmt rows and location views
    // (-gstatement-frontiers). Such a marker need not have an instruction of its own.
    bool has_markers = false;
    bool keeps_markers_of_removed_branches = false; // see removed_tests.h
    // A function whose result was dropped, wholly or in part, has DW_CC_nocall.
    bool marks_dropped_results = false;
    bool omits_tracking = false; // DW_AT_producer has -fno-var-tracking

private:
    using NamedEntries = std::vector<std::pair<std::string_view, Die>>;

    [[nodiscard]] const char* foreign_file(Dwarf_Attribute attribute) const;
    [[nodiscard]] LineAndColumn source_from(Die die, unsigned file, unsigned line,
                                            unsigned column) const;

    [[nodiscard]] NamedEntries find_outer_names() const;

    Lazy<std::unique_ptr<LineTable>> lines_;
    Lazy<NamedEntries> outer_names_{[this] { return find_outer_names(); }};
};

// An entry of a location list. It holds from `begin` up to `end`.
struct LocationRange {
    Position begin;
    Position end;
    Bytes expression;

    [[nodiscard]] bool contains(Position at) const { return begin <= at && at < end; }
};

// The entries of a variable's DW_AT_location. None unless it is a location list.
std::vector<LocationRange> location_ranges(const Unit& unit, Die variable);

// The nops that align a label, or a profiling call. GCC gives the address before them to the
// changes of location on both sides, if there are any before, though the views of those after count
// from the label's address.
struct Padding {
    Range range;
    u64 rows_before = 0; // of the line table, at the two ends
    u64 rows_after = 0;
};

// The expression of the location list `list` that holds at `position`, if any does. `variable` is
// the DIE that has the list. `padding` begins or ends at `position`.
std::optional<Bytes> location_at(const Unit& unit, Die variable, Dwarf_Attribute list,
                                 Position position, const std::optional<Padding>& padding = {});

} // namespace probec
