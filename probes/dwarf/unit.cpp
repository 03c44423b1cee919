#include "probes/dwarf/unit.h"

#include "common/base/reader.h"
#include "common/base/text.h"
#include <algorithm>

namespace probec {
namespace {

// A DW_AT_producer with no options at all means that they were not recorded: assume optimisation.
bool asks_to_optimise(std::string_view producer) {
    const size_t last = producer.rfind(" -O");
    if (last == std::string_view::npos)
        return producer.find(" -") == std::string_view::npos;
    return !producer.substr(last).starts_with(" -O0");
}

u64 gcc_release(std::string_view producer) {
    const auto parts = words(producer);
    return parts.size() > 2 ? parse_number(split(parts[2], '.')[0], 10).value_or(0) : 0;
}

bool marks_statements(std::string_view producer) {
    for (const char* off : {"-fno-var-tracking", "-gno-statement-frontiers", "-gstrict-dwarf",
                            "-gno-variable-location-views", "-fselective-scheduling"})
        if (producer.find(off) != std::string_view::npos)
            return false;
    constexpr u64 first_release = 8;
    return gcc_release(producer) >= first_release;
}

// 0 for another compiler.
u64 clang_release(std::string_view producer) {
    constexpr std::string_view before = "clang version ";
    const size_t at = producer.find(before);
    return at == std::string_view::npos
               ? 0
               : parse_number(split(producer.substr(at + before.size()), '.')[0], 10).value_or(0);
}

} // namespace

Unit::Unit(const DebugInfo& debug_info, Die unit)
    : debug(debug_info), root(unit),
      lines_([&debug_info, unit] { return std::make_unique<LineTable>(debug_info, unit); }) {
    dwarf_cu_info(root.cu, &version, nullptr, nullptr, nullptr, nullptr, nullptr, &offset_size);
    constexpr int c17 = 0x2c;
    constexpr int cpp17 = 0x2a;
    constexpr int cpp20 = 0x2b;
    const int language = dwarf_srclang(&root);
    is_c = language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == c17;
    is_cpp = language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
             language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
             language == cpp17 || language == cpp20;
    is_rust = language == DW_LANG_Rust;
    is_go = language == DW_LANG_Go;
    const std::string_view producer = string_of(root, DW_AT_producer);
    by_gcc = producer.starts_with("GNU ");
    gcc_optimised = by_gcc && asks_to_optimise(producer);
    omits_tracking = by_gcc && std::ranges::count(words(producer), "-fno-var-tracking") != 0;
    has_markers = gcc_optimised && marks_statements(producer);
    keeps_markers_of_removed_branches = has_markers && gcc_release(producer) >= 13;
    marks_dropped_results = clang_release(producer) >= 15;
}

// After LTO or dwz, a file number may index another unit's line table. Null if it is this unit's.
const char* Unit::foreign_file(Dwarf_Attribute attribute) const {
    if (attribute.cu == root.cu)
        return nullptr;
    Die other;
    Dwarf_Files* files = nullptr;
    Dwarf_Word index = 0;
    if (dwarf_cu_die(attribute.cu, &other, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ==
            nullptr ||
        dwarf_formudata(&attribute, &index) != 0 || dwarf_getsrcfiles(&other, &files, nullptr) != 0)
        return "";
    const char* path = dwarf_filesrc(files, index, nullptr, nullptr);
    return path != nullptr ? path : "";
}

LineAndColumn Unit::source_from(Die die, unsigned file, unsigned line, unsigned column) const {
    LineAndColumn source{{}, number_of(die, line).value_or(0), number_of(die, column).value_or(0)};
    if (const auto attribute = attribute_of(die, file)) {
        const char* foreign = foreign_file(*attribute);
        source.file_name = foreign != nullptr ? base_name(foreign)
                                              : lines().file_name(number_of(die, file).value_or(0));
    }
    return source;
}

LineAndColumn Unit::declaration_of(Die die) const {
    LineAndColumn place = source_from(die, DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column);
    // Older releases of Go give a function no line, but its first instruction has that of `func`.
    if (const auto entry = is_go && place.line == 0 ? own_address(die, DW_AT_low_pc) : std::nullopt)
        if (const Row* row = lines().row_of(*entry))
            place.line = row->line;
    return place;
}

LineAndColumn Unit::call_of(Die inlined) const {
    return source_from(inlined, DW_AT_call_file, DW_AT_call_line, DW_AT_call_column);
}

LineAndColumn Unit::source_of(const Row& row) const {
    return {lines().file_name(row.file), row.line, row.column};
}

std::string Unit::declaring_file(Die die) const {
    const auto attribute = attribute_of(die, DW_AT_decl_file);
    if (!attribute)
        return "";
    const char* foreign = foreign_file(*attribute);
    return foreign != nullptr ? normal_path(foreign)
                              : lines().path(number_of(die, DW_AT_decl_file).value_or(0));
}

Unit::NamedEntries Unit::find_outer_names() const {
    NamedEntries names;
    auto visit = [&](Die entry, int tag) {
        if (const char* name = name_of(entry); name[0] != '\0')
            names.emplace_back(name, entry);
        if (tag == DW_TAG_enumeration_type)
            for (const Die enumerator : Children(entry))
                names.emplace_back(name_of(enumerator), entry);
    };
    for_each_outer_entry(root, visit);
    return names;
}

std::vector<Die> Unit::declarations_of(std::string_view name) const {
    std::vector<Die> found;
    for (const auto& [own, entry] : *outer_names_)
        if (own == name)
            found.push_back(entry);
    return found;
}

Bytes Unit::section(std::string_view name) const {
    return is_split(root) ? split_section(root, name) : debug.section(name);
}

u64 Unit::indexed_address(u64 index) const {
    const u64 base =
        number_of(root, version >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base).value_or(0);
    return Reader(debug.section(".debug_addr"), ".debug_addr").seek(base + (index * 8)).read<u64>();
}

} // namespace probec
