// Helpers for libdw's debugging information entries (DIEs).
#pragma once

#include "common/base/ints.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <vector>

namespace probec {

using Die = Dwarf_Die;

inline int tag_of(Die die) {
    return dwarf_tag(&die);
}

inline bool has_own(Die die, unsigned attribute) {
    return dwarf_hasattr(&die, attribute) != 0;
}

// Whether an operation of a DWARF expression pushes a link-time address.
inline bool gives_address(u8 operation) {
    return operation == DW_OP_addr || operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index;
}

// These five also follow DW_AT_abstract_origin and DW_AT_specification; the own_ functions do not.
std::optional<Dwarf_Attribute> attribute_of(Die die, unsigned attribute);
std::optional<u64> number_of(Die die, unsigned attribute);
std::optional<Die> reference_of(Die die, unsigned attribute);
const char* string_of(Die die, unsigned attribute); // "" if absent
const char* name_of(Die die);

std::optional<Dwarf_Attribute> own_attribute(Die die, unsigned attribute);
std::optional<u64> own_address(Die die, unsigned attribute);
Bytes block_of(Dwarf_Attribute attribute);
bool is_block(const Dwarf_Attribute& attribute);

// Follows DW_AT_abstract_origin to the DIE that all copies of a function or variable share.
Die origin_of(Die die);
bool has_flag(Die die, unsigned attribute);
// The DIE in the namespace or class that declares what `die` is an instance of.
Die declaration_for(Die die);
// The DIE's non-empty address ranges, in the order listed.
std::vector<Range> ranges_of(Die die);
bool covers(const std::vector<Range>& ranges, u64 address);

class Children {
public:
    explicit Children(Die parent) : more_(dwarf_child(&parent, &current_) == 0) {}

    [[nodiscard]] Children begin() const { return *this; }
    [[nodiscard]] static std::nullptr_t end() { return nullptr; }
    bool operator==(std::nullptr_t) const { return !more_; }
    Die& operator*() { return current_; }
    void operator++() { more_ = dwarf_siblingof(&current_, &current_) == 0; }

private:
    Die current_{};
    bool more_;
};

// Visits each DIE of a unit that is outside its functions and types, with its tag.
template <typename Visit>
void for_each_outer_entry(Die parent, Visit& visit, int depth = 0) {
    constexpr int deepest_nesting = 32;
    for (Die& child : Children(parent)) {
        const int tag = dwarf_tag(&child);
        if (tag != DW_TAG_namespace && tag != DW_TAG_imported_unit)
            visit(child, tag);
        else if (depth < deepest_nesting)
            for_each_outer_entry(reference_of(child, DW_AT_import).value_or(child), visit,
                                 depth + 1);
    }
}

} // namespace probec
