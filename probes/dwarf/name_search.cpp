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

u32 word_at(Bytes bytes, u64 at) {
    return Reader(bytes, "a name").seek(at).read<u32>();
}

// Only the first search drops its pages: after a second, more are likely.
std::vector<u64> scan_dies(const DebugInfo& debug, std::vector<u32> keys) {
    const Progress progress("reading the debug info"); // from a disk, that takes seconds
    const Bytes info = debug.section(".debug_info");
    return find_words(info, std::move(keys), debug.searches++ == 0 && debug.file().is_mapped(info));
}

// `start` is the first four bytes or more of every name that matches.
NameUses find_uses(const DebugInfo& debug, const std::string& pattern, std::string_view start) {
    const Bytes info = debug.section(".debug_info");
    NameUses found{string_offsets(debug.section(".debug_str"), pattern)};
    std::vector<u32> keys = found.strings;
    keys.push_back(word_at(bytes_of(start), 0));
    for (const u64 hit : scan_dies(debug, std::move(keys)))
        if (std::ranges::binary_search(found.strings, word_at(info, hit)) ||
            matches_at(info, hit, pattern))
            found.uses.push_back(hit);
    return found;
}

} // namespace

void search_ahead(DebugInfo& debug, const std::set<std::string>& names) {
    if (names.empty() || debug.may_borrow_names())
        return;
    if (const std::string& name = *names.begin(); names.size() == 1 && name.size() >= sizeof(u32)) {
        if (!debug.searched_ahead.contains(name))
            debug.searched_ahead[name] = find_uses(debug, name, name); // which is faster for one
        return;
    }
    std::set<u32> keys;
    for (const std::string& name : names)
        if (name.size() >= sizeof(u32) && debug.searched_ahead.try_emplace(name).second)
            keys.insert(word_at(bytes_of(name), 0));
    if (keys.empty())
        return;
    const auto named_at = [&](Bytes bytes, u64 at) {
        const std::string_view rest = text_of(bytes).substr(at);
        const auto found = debug.searched_ahead.find(
            rest.substr(0, rest.find_first_of(std::string_view("<\0", 2))));
        return found != debug.searched_ahead.end() && names.contains(found->first) ? &found->second
                                                                                   : nullptr;
    };
    const Bytes strings = debug.section(".debug_str");
    std::map<u32, NameUses*> by_string;
    for (const u64 at : find_words(strings, {keys.begin(), keys.end()}))
        if (NameUses* name = named_at(strings, at))
            by_string[name->strings.emplace_back(static_cast<u32>(at))] = name;
    for (const auto& [at, name] : by_string)
        keys.insert(at);
    const Bytes info = debug.section(".debug_info");
    for (const u64 hit : scan_dies(debug, {keys.begin(), keys.end()})) {
        const auto string = by_string.find(word_at(info, hit));
        for (NameUses* name :
             {string != by_string.end() ? string->second : nullptr, named_at(info, hit)})
            if (name != nullptr)
                name->uses.push_back(hit);
    }
}

bool has_string(Bytes strings, const std::string& pattern) {
    return !string_offsets(strings, pattern).empty();
}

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
    if (start.size() < sizeof(u32) || debug.may_borrow_names())
        return all_units(debug);
    const auto known = debug.searched_ahead.find(pattern);
    const NameUses found =
        known != debug.searched_ahead.end() ? known->second : find_uses(debug, pattern, start);
    std::map<u64, std::vector<u64>> units;
    for (const u64 use : found.uses)
        units[debug.unit_around(use)].push_back(use);
    add_indexing_units(debug, found.strings, units);
    if (debug.may_be_split())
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
           has_string(file.contents(".debug_str"), pattern) || names_split_files(file);
}

} // namespace probec
