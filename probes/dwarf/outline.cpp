#include "probes/dwarf/outline.h"

#include "common/base/reader.h"
#include "probes/dwarf/byte_scan.h"

#include <algorithm>

namespace probec {
namespace {

// The size of a form: section 7.5.6 of DWARF 5, for 64-bit addresses and 32-bit offsets.
std::optional<u32> fixed_size(u64 form) {
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const: return 0;
    case DW_FORM_flag:
    case DW_FORM_data1: return 1;
    case DW_FORM_data2: return 2;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_sec_offset: return 4;
    case DW_FORM_addr:
    case DW_FORM_data8: return 8;
    case DW_FORM_data16: return 16;
    default: return std::nullopt;
    }
}

bool is_variable(u64 form) {
    return form == DW_FORM_string || form == DW_FORM_udata || form == DW_FORM_sdata ||
           form == DW_FORM_exprloc || form == DW_FORM_block || form == DW_FORM_block1;
}

// One step through a DIE: skip `skipped` bytes of fixed-size attributes, then decode one attribute.
struct Step {
    enum class Kind : u8 { End, Sibling, Origin, Variable };
    u32 skipped = 0;
    Kind kind = Kind::End;
    u8 form = 0;
};

struct Abbreviation {
    u64 tag = 0;
    size_t first_step = 0;
    bool has_children = false;
    bool has_code = false;
};

// A DIE. Offsets count from the unit's header, as DW_FORM_ref4 does.
struct Entry {
    const Abbreviation* kind = nullptr; // null where a list of children ends
    Range own;                          // its attributes
    u64 end = 0;                        // of its children
    u64 origin = 0;
};

class Outliner {
public:
    explicit Outliner(Bytes unit) : reader_(unit, ".debug_info") {}

    // False if a form is not supported, or the abbreviation codes do not count up from 1.
    bool read_abbreviations(Reader table) {
        for (u64 code = table.uleb(); code != 0; code = table.uleb()) {
            abbreviations_.push_back({table.uleb(), steps_.size(), table.byte() != 0});
            if (code != abbreviations_.size() || !read_attributes(table))
                return false;
        }
        return true;
    }

    std::vector<Entry> functions(u64 root) {
        std::vector<Entry> found;
        reader_.seek(root);
        if (const Entry unit = next(); unit.kind == nullptr || !unit.kind->has_children)
            return found;
        while (!reader_.done()) {
            Entry entry = next();
            if (entry.kind == nullptr)
                break;
            skip_children(entry);
            entry.end = reader_.offset();
            if (entry.kind->tag == DW_TAG_subprogram)
                found.push_back(entry);
        }
        return found;
    }

private:
    bool read_attributes(Reader& table) {
        for (u32 skipped = 0;;) {
            const u64 name = table.uleb();
            const u64 form = table.uleb();
            if (form == DW_FORM_implicit_const)
                table.uleb();
            abbreviations_.back().has_code |= name == DW_AT_low_pc || name == DW_AT_ranges;
            const bool is_origin = name == DW_AT_abstract_origin || name == DW_AT_specification;
            const bool is_link = is_origin || name == DW_AT_sibling;
            if (const auto size = fixed_size(form); size && !is_link) {
                skipped += *size;
                continue;
            }
            if (name != 0 && (is_link ? form != DW_FORM_ref4 : !is_variable(form)))
                return false;
            steps_.push_back({std::exchange(skipped, 0),
                              name == 0   ? Step::Kind::End
                              : is_origin ? Step::Kind::Origin
                              : is_link   ? Step::Kind::Sibling
                                          : Step::Kind::Variable,
                              static_cast<u8>(form)});
            if (name == 0)
                return true;
        }
    }

    void skip_value(u8 form) {
        if (form == DW_FORM_string)
            reader_.c_string();
        else if (form == DW_FORM_udata || form == DW_FORM_sdata)
            reader_.uleb();
        else
            reader_.take(form == DW_FORM_block1 ? reader_.byte() : reader_.uleb());
    }

    // Reads the next DIE's attributes. Its `end` is set only if it has DW_AT_sibling.
    Entry next() {
        Entry entry{.own = {reader_.offset(), 0}};
        const u64 code = reader_.uleb();
        if (code == 0)
            return entry;
        if (code > abbreviations_.size())
            reader_.damaged();
        entry.kind = &abbreviations_[code - 1];
        for (const Step* step = &steps_[entry.kind->first_step];; step++) {
            reader_.take(step->skipped);
            if (step->kind == Step::Kind::End)
                break;
            if (step->kind == Step::Kind::Variable)
                skip_value(step->form);
            else
                (step->kind == Step::Kind::Sibling ? entry.end : entry.origin) =
                    reader_.read<u32>();
        }
        entry.own.end = reader_.offset();
        return entry;
    }

    // Skips the DIE's children if it has DW_AT_sibling. Returns the change in nesting depth.
    int enter(const Entry& entry) {
        if (entry.kind == nullptr)
            return -1;
        if (entry.end < entry.own.end)
            return entry.kind->has_children ? 1 : 0;
        reader_.seek(entry.end);
        return 0;
    }

    void skip_children(const Entry& parent) {
        for (int depth = enter(parent); depth > 0;)
            depth += enter(next());
    }

    Reader reader_;
    std::vector<Abbreviation> abbreviations_;
    std::vector<Step> steps_;
};

bool holds_any(const std::vector<u64>& sorted, Range range) {
    const auto first = std::ranges::lower_bound(sorted, range.begin);
    return first != sorted.end() && *first < range.end;
}

// The function DIEs with the name, and those whose DW_AT_abstract_origin or DW_AT_specification
// leads to one. Nullopt if the name is among a function's children: it may be a nested function's.
std::optional<std::vector<u32>> named_among(const std::vector<Entry>& functions,
                                            const std::vector<u64>& names, u64 base) {
    std::vector<u32> named;
    for (const Entry& function : functions) {
        if (holds_any(names, {base + function.own.end, base + function.end}))
            return std::nullopt;
        if (holds_any(names, {base + function.own.begin, base + function.own.end}))
            named.push_back(static_cast<u32>(function.own.begin));
    }
    for (size_t i = 0; i < named.size(); i++)
        for (const Entry& function : functions)
            if (function.origin == named[i] && std::ranges::count(named, function.own.begin) == 0)
                named.push_back(static_cast<u32>(function.own.begin));
    std::ranges::sort(named);
    return named;
}

} // namespace

std::optional<std::vector<Die>> functions_using(const DebugInfo& debug, Die unit,
                                                const std::vector<u64>& names) {
    constexpr size_t most_names = 64; // a wide glob is in most functions anyway
    const u64 base = dwarf_dieoffset(&unit) - dwarf_cuoffset(&unit);
    Dwarf_Off end = 0;
    Dwarf_Off table = 0;
    u8 address_size = 0;
    u8 offset_size = 0;
    if (names.size() > most_names || is_split(unit) ||
        dwarf_next_unit(debug.handle(), base, &end, nullptr, nullptr, &table, &address_size,
                        &offset_size, nullptr, nullptr) != 0 ||
        address_size != 8 || offset_size != 4)
        return std::nullopt;
    const Bytes bytes = Reader(debug.section(".debug_info"), "a unit").seek(base).take(end - base);
    Outliner outliner(bytes);
    if (!outliner.read_abbreviations(
            Reader(debug.section(".debug_abbrev"), ".debug_abbrev").seek(table)))
        return std::nullopt;
    const std::vector<Entry> functions = outliner.functions(dwarf_cuoffset(&unit));
    const auto named = named_among(functions, names, base);
    if (!named)
        return std::nullopt;

    const u64 first = functions.empty() ? 0 : functions[0].own.begin;
    std::vector<u64> uses = find_words(bytes.subspan(first), *named);
    std::vector<Die> chosen;
    for (const Entry& function : functions)
        if (Die die; function.kind->has_code &&
                     (std::ranges::binary_search(*named, function.own.begin) ||
                      holds_any(uses, {function.own.end - first, function.end - first})) &&
                     dwarf_offdie(debug.handle(), base + function.own.begin, &die) != nullptr)
            chosen.push_back(die);
    return chosen;
}

} // namespace probec
