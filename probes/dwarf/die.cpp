#include "probes/dwarf/die.h"

#include "common/base/fd.h"

#include <algorithm>

namespace probec {
namespace {

Die follow(Die die, unsigned attribute) {
    constexpr int longest_chain = 16;
    for (int step = 0; step < longest_chain; step++) {
        auto link = own_attribute(die, attribute);
        Die next;
        if (!link || dwarf_formref_die(&*link, &next) == nullptr)
            break;
        die = next;
    }
    return die;
}

} // namespace

std::optional<Dwarf_Attribute> attribute_of(Die die, unsigned attribute) {
    Dwarf_Attribute found;
    if (dwarf_attr_integrate(&die, attribute, &found) == nullptr)
        return std::nullopt;
    return found;
}

std::optional<Dwarf_Attribute> own_attribute(Die die, unsigned attribute) {
    Dwarf_Attribute found;
    if (dwarf_attr(&die, attribute, &found) == nullptr)
        return std::nullopt;
    return found;
}

std::optional<u64> number_of(Die die, unsigned attribute) {
    auto found = attribute_of(die, attribute);
    Dwarf_Word value = 0;
    if (!found || dwarf_formudata(&*found, &value) != 0)
        return std::nullopt;
    return value;
}

std::optional<Die> reference_of(Die die, unsigned attribute) {
    auto found = attribute_of(die, attribute);
    Die target;
    if (!found || dwarf_formref_die(&*found, &target) == nullptr)
        return std::nullopt;
    return target;
}

const char* string_of(Die die, unsigned attribute) {
    auto found = attribute_of(die, attribute);
    const char* text = found ? dwarf_formstring(&*found) : nullptr;
    return text != nullptr ? text : "";
}

const char* name_of(Die die) {
    return string_of(die, DW_AT_name);
}

std::optional<u64> own_address(Die die, unsigned attribute) {
    auto found = own_attribute(die, attribute);
    Dwarf_Addr address = 0;
    if (!found || dwarf_formaddr(&*found, &address) != 0)
        return std::nullopt;
    return address;
}

bool is_block(const Dwarf_Attribute& attribute) {
    const unsigned form = attribute.form;
    return form == DW_FORM_exprloc || form == DW_FORM_block || form == DW_FORM_block1 ||
           form == DW_FORM_block2 || form == DW_FORM_block4 || form == DW_FORM_data16;
}

Bytes block_of(Dwarf_Attribute attribute) {
    Dwarf_Block block;
    if (dwarf_formblock(&attribute, &block) != 0)
        return {};
    return {block.data, block.length};
}

Die origin_of(Die die) {
    return follow(die, DW_AT_abstract_origin);
}

bool has_flag(Die die, unsigned attribute) {
    auto found = attribute_of(die, attribute);
    bool is_set = false;
    return found && dwarf_formflag(&*found, &is_set) == 0 && is_set;
}

Die declaration_for(Die die) {
    return follow(origin_of(die), DW_AT_specification);
}

std::vector<Range> ranges_of(Die die) {
    std::vector<Range> ranges;
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &begin, &end)) > 0;)
        if (begin < end)
            ranges.push_back({begin, end});
    return ranges;
}

bool covers(const std::vector<Range>& ranges, u64 address) {
    return std::ranges::any_of(ranges, [&](const Range& range) { return range.contains(address); });
}

} // namespace probec
