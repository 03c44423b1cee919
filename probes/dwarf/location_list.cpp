// Reads location lists with GCC's location views. libdw ignores views, so it skips the empty ranges
// that hold most parameters of inlined calls, and may pick the range of a later statement.

#include "common/base/reader.h"
#include "probes/dwarf/unit.h"

#include <algorithm>

namespace probec {
namespace {

struct ListEntry {
    Range range;
    Bytes expression;
    bool is_default = false;
};

class ListReader {
public:
    ListReader(const Unit& unit, Reader reader) : unit_(unit), reader_(reader) {
        Die root = unit.root;
        dwarf_lowpc(&root, &base_); // which is the skeleton's for a split unit
    }

    std::optional<ListEntry> next() {
        return unit_.version >= 5 || is_split(unit_.root) ? next_tagged() : next_pair();
    }

private:
    std::optional<ListEntry> next_pair() {
        for (;;) {
            const auto begin = reader_.read<u64>();
            const auto end = reader_.read<u64>();
            if (begin == 0 && end == 0)
                return std::nullopt;
            if (begin != ~u64{0})
                return ListEntry{{base_ + begin, base_ + end}, reader_.take(reader_.read<u16>())};
            base_ = end;
        }
    }

    // GNU's split units for DWARF 4 have the first four kinds, with lengths of a fixed size.
    std::optional<ListEntry> next_tagged() {
        const bool is_gnu = unit_.version < 5;
        const auto indexed = [&] { return unit_.indexed_address(reader_.uleb()); };
        for (;;) {
            ListEntry entry;
            Range& range = entry.range;
            const u8 kind = reader_.byte();
            switch (kind) {
            case DW_LLE_end_of_list: return std::nullopt;
            case DW_LLE_base_addressx: base_ = indexed(); continue;
            case DW_LLE_base_address: base_ = reader_.read<u64>(); continue;
            case DW_LLE_default_location: entry.is_default = true; break;
            case DW_LLE_startx_endx: range = {indexed(), indexed()}; break;
            case DW_LLE_start_end: range = {reader_.read<u64>(), reader_.read<u64>()}; break;
            case DW_LLE_offset_pair:
                range = {base_ + reader_.uleb(), base_ + reader_.uleb()};
                break;
            case DW_LLE_startx_length:
            case DW_LLE_start_length:
                range.begin = kind == DW_LLE_start_length ? reader_.read<u64>() : indexed();
                range.end = range.begin + (is_gnu ? reader_.read<u32>() : reader_.uleb());
                break;
            default: reader_.damaged();
            }
            entry.expression = reader_.take(is_gnu ? reader_.read<u16>() : reader_.uleb());
            return entry;
        }
    }

    const Unit& unit_;
    Reader reader_;
    Dwarf_Addr base_ = 0;
};

// A reader at the attribute's raw value. libdw has checked that the value is within its unit.
Reader value_of(const Unit& unit, const Dwarf_Attribute& attribute) {
    const Bytes info = unit.section(".debug_info");
    return Reader(info, ".debug_info").seek(static_cast<u64>(attribute.valp - info.data()));
}

// A split unit has the only table in its section, just past the header.
u64 split_table_offset(const Unit& unit) {
    return unit.version < 5 ? 0 : unit.offset_size == 4 ? 12 : 20;
}

u64 list_offset(const Unit& unit, const Dwarf_Attribute& list, Reader section) {
    if (list.form != DW_FORM_loclistx)
        return value_of(unit, list).number(unit.offset_size);
    const u64 base = is_split(unit.root) ? split_table_offset(unit)
                                         : number_of(unit.root, DW_AT_loclists_base).value_or(0);
    const u64 index = value_of(unit, list).uleb();
    return base + section.seek(base + (index * unit.offset_size)).number(unit.offset_size);
}

// In a split unit, GCC counts the offset of the views from the table. No standard says so, so this
// checks that they end where their list begins, as GCC always has them.
u64 split_views_offset(const Unit& unit, u64 given, u64 list, Reader section) {
    size_t count = 0;
    for (ListReader entries(unit, Reader(section).seek(list)); entries.next();)
        count += 2;
    for (const u64 start : {given + split_table_offset(unit), given}) {
        section.seek(std::min(start, list));
        for (size_t left = count; left != 0; left--)
            section.uleb();
        if (section.offset() == list)
            return start;
    }
    section.damaged();
}

// Visits the entries until `visit` returns false. Returns the default location, if one was passed.
std::optional<Bytes> for_each_range(const Unit& unit, Die variable, Dwarf_Attribute list,
                                    const auto& visit) {
    const char* name = unit.version >= 5 ? ".debug_loclists" : ".debug_loc";
    const Reader section(unit.section(name), name);
    const u64 start = list_offset(unit, list, section);
    ListReader entries(unit, Reader(section).seek(start));

    // DW_AT_GNU_locviews lists a pair of view numbers for each entry. Without it all are zero.
    std::optional<Reader> views;
    if (const auto attribute = own_attribute(variable, DW_AT_GNU_locviews)) {
        const u64 given = list_offset(unit, *attribute, section);
        views = Reader(section).seek(
            is_split(unit.root) ? split_views_offset(unit, given, start, section) : given);
    }

    std::optional<Bytes> otherwise;
    while (const auto entry = entries.next()) {
        if (entry->is_default) {
            otherwise = entry->expression;
            continue;
        }
        const Position begin{entry->range.begin, views ? views->uleb() : 0};
        const Position end{entry->range.end, views ? views->uleb() : 0};
        if (!visit(LocationRange{begin, end, entry->expression}))
            break;
    }
    return otherwise;
}

// Tries each way to share the bounds at the padding's start between its two ends, such that the
// views rise at both. Gives nothing if those disagree.
std::optional<Bytes> location_by_padding(std::vector<LocationRange> ranges, Position position,
                                         const Padding& padding) {
    std::vector<Position*> bounds;
    for (LocationRange& range : ranges)
        for (Position* bound : {&range.begin, &range.end})
            if (bound->address == padding.range.begin)
                bounds.push_back(bound);
    const auto fits = [](std::span<Position* const> some, u64 rows) {
        return std::ranges::is_sorted(some, {}, &Position::view) &&
               (some.empty() || some.back()->view <= rows);
    };
    const auto look_up = [&] {
        const auto found = std::ranges::find_if(
            ranges, [&](const LocationRange& range) { return range.contains(position); });
        return found != ranges.end() ? std::optional(found->expression) : std::nullopt;
    };
    std::optional<Bytes> agreed;
    for (size_t split = 0; split <= bounds.size(); split++) {
        if (!fits(std::span(bounds).first(split), padding.rows_before) ||
            !fits(std::span(bounds).subspan(split), padding.rows_after))
            continue;
        for (size_t i = 0; i < bounds.size(); i++)
            bounds[i]->address = i < split ? padding.range.begin : padding.range.end;
        const auto own = look_up();
        if (!own || (agreed && !std::ranges::equal(*agreed, *own)))
            return std::nullopt;
        agreed = own;
    }
    return agreed;
}

} // namespace

std::vector<LocationRange> location_ranges(const Unit& unit, Die variable) {
    std::vector<LocationRange> all;
    if (const auto list = own_attribute(variable, DW_AT_location); list && !is_block(*list))
        for_each_range(unit, variable, *list, [&](const LocationRange& range) {
            all.push_back(range);
            return true;
        });
    return all;
}

std::optional<Bytes> location_at(const Unit& unit, Die variable, Dwarf_Attribute list,
                                 Position position, const std::optional<Padding>& padding) {
    if (padding) {
        std::vector<LocationRange> all;
        for_each_range(unit, variable, list, [&](const LocationRange& range) {
            all.push_back(range);
            return true;
        });
        return location_by_padding(std::move(all), position, *padding);
    }
    std::optional<Bytes> found;
    const auto otherwise = for_each_range(unit, variable, list, [&](const LocationRange& range) {
        if (range.contains(position))
            found = range.expression;
        return !found;
    });
    return found ? found : otherwise;
}

} // namespace probec
