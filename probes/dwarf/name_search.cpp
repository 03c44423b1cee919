#include "probes/dwarf/name_search.h"

#include "common/base/reader.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "probes/dwarf/byte_scan.h"

#include <algorithm>
#include <map>

namespace probec {
namespace {

size_t search(Bytes bytes, std::string_view wanted, size_t from = 0) {
    if (from >= bytes.size())
        return npos;
    const void* hit = memmem(&bytes[from], bytes.size() - from, wanted.data(), wanted.size());
    return hit == nullptr ? npos : static_cast<size_t>(static_cast<const u8*>(hit) - bytes.data());
}

std::string literal_prefix(const std::string& pattern) {
    return pattern.substr(0, pattern.find_first_of("*?[\\"));
}

bool matches_at(Bytes bytes, size_t at, const std::string& pattern) {
    return text_of(bytes).find('\0', at) != npos && name_matches(pattern, &text_of(bytes)[at]);
}

// The linker tail-merges strings, so a name may begin in the middle of a longer string.
std::vector<u32> string_offsets(Bytes strings, const std::string& pattern) {
    const std::string prefix = literal_prefix(pattern);
    std::vector<u32> offsets;
    for (size_t at = search(strings, prefix); at != npos; at = search(strings, prefix, at + 1))
        if (matches_at(strings, at, pattern))
            offsets.push_back(static_cast<u32>(at));
    return offsets;
}

// With LTO or dwz, a function's DIE can take its name from another unit, through DW_FORM_ref_addr
// or the supplementary file. A search for the name would miss that DIE's unit.
bool refers_across_units(const DebugInfo& debug) {
    if (debug.supplement() != nullptr)
        return true;
    const std::string_view abbreviations = text_of(debug.section(".debug_abbrev"));
    for (size_t at = abbreviations.find(char{DW_FORM_ref_addr}, 1); at != npos;
         at = abbreviations.find(char{DW_FORM_ref_addr}, at + 1))
        if (abbreviations[at - 1] == DW_AT_abstract_origin ||
            abbreviations[at - 1] == DW_AT_specification)
            return true;
    return false;
}

// Clang's DIEs use DW_FORM_strx: an index into their unit's part of .debug_str_offsets.
void add_indexing_units(const DebugInfo& debug, const std::vector<u32>& offsets,
                        std::map<u64, std::vector<u64>>& units) {
    const std::vector<u64> hits = find_words(debug.section(".debug_str_offsets"), offsets);
    if (hits.empty())
        return;
    std::map<u64, std::vector<u64>> by_base;
    for (const u64 offset : debug.unit_offsets())
        if (const auto root = debug.unit_at(offset))
            if (const auto base = number_of(*root, DW_AT_str_offsets_base))
                by_base[*base].push_back(offset);
    for (const u64 hit : hits)
        if (auto after = by_base.upper_bound(hit); after != by_base.begin())
            for (const u64 unit : std::prev(after)->second)
                units[unit].clear();
}

// Each .dwo file has its own strings, and GCC puts one that is used once in its DIE.
void add_split_units(const DebugInfo& debug, std::string_view start,
                     std::map<u64, std::vector<u64>>& units) {
    for (const u64 offset : debug.unit_offsets())
        if (const auto root = debug.unit_at(offset); root && is_split(*root)) {
            units.erase(offset);
            if (search(split_section(*root, ".debug_str"), start) != npos ||
                search(split_section(*root, ".debug_info"), start) != npos)
                units[offset].clear();
        }
}

} // namespace

bool name_matches(const std::string& pattern, const char* name) {
    if (is_glob(pattern))
        return glob_matches(pattern, name);
    return std::strncmp(name, pattern.c_str(), pattern.size()) == 0 &&
           (name[pattern.size()] == '\0' || name[pattern.size()] == '<');
}

std::vector<NamingUnit> all_units(const DebugInfo& debug) {
    std::vector<NamingUnit> all;
    for (const Die root : debug.units())
        all.push_back({root});
    return all;
}

std::vector<NamingUnit> units_naming(const DebugInfo& debug, const std::string& pattern) {
    // A name that is stored in the DIE (DW_FORM_string) is found by its first four bytes.
    const std::string start = literal_prefix(pattern) + (is_glob(pattern) ? "" : std::string(1, 0));
    if (start.size() < sizeof(u32) || refers_across_units(debug))
        return all_units(debug);
    const u32 in_place = Reader(bytes_of(start), "a name").read<u32>();

    const Progress progress("reading the debug info"); // from a disk, that takes seconds
    const Bytes info = debug.section(".debug_info");
    const std::vector<u32> offsets = string_offsets(debug.section(".debug_str"), pattern);
    std::vector<u32> keys = offsets;
    keys.push_back(in_place);

    const std::vector<u64>& starts = debug.unit_offsets();
    std::map<u64, std::vector<u64>> units;
    // Only the first search drops its pages: after a second, more are likely.
    for (const u64 hit :
         find_words(info, keys, debug.searches++ == 0 && debug.file().is_mapped(info))) {
        const u32 word = Reader(info, ".debug_info").seek(hit).read<u32>();
        if (std::ranges::binary_search(offsets, word) || matches_at(info, hit, pattern))
            units[std::ranges::upper_bound(starts, hit)[-1]].push_back(hit);
    }
    add_indexing_units(debug, offsets, units);
    if (names_split_files(debug.file()))
        add_split_units(debug, literal_prefix(pattern), units);

    std::vector<NamingUnit> roots;
    for (auto& [offset, names] : units)
        if (const auto root = debug.unit_at(offset))
            roots.push_back({*root, std::move(names)});
    return roots;
}

bool may_have_name(ElfFile& file, const std::string& pattern) {
    // Compilers use DW_FORM_string only for names under four characters, if strings can be merged.
    const std::string prefix = literal_prefix(pattern);
    return prefix.size() < sizeof(u32) || file.has_contents(".gnu_debugaltlink") ||
           !string_offsets(file.contents(".debug_str"), pattern).empty() || names_split_files(file);
}

} // namespace probec
