// Finds the compilation units that may use a name, without parsing the others.
//
// Kernel DWARF has no name index and takes most of a second to walk. But a DIE refers to its name
// by a 4-byte offset into .debug_str, or holds the name itself, and searching bytes is fast. A
// false hit only costs a walk of that unit. A missed one would lose a site, so wherever the search
// cannot be sure, the answer is every unit.
#pragma once

#include "probes/dwarf/debug_info.h"

#include <set>

namespace probec {

struct NamingUnit {
    Die root;
    std::vector<u64> names; // offsets in .debug_info of possible uses; empty if unknown
};

std::vector<NamingUnit> all_units(const DebugInfo& debug);
// `pattern` is a name or a glob. A C++ template's instances count as its name.
std::vector<NamingUnit> units_naming(const DebugInfo& debug, const std::string& pattern);

// Searches for many names in one pass, so that units_naming() need not search for any of them.
void search_ahead(DebugInfo& debug, const std::set<std::string>& names);

// Whether a string table has a name that `pattern` asks for.
bool has_string(Bytes strings, const std::string& pattern);

// A quick test that needs no relocation: false only if the file's DWARF cannot have the name.
bool may_have_name(ElfFile& file, const std::string& pattern);

// Whether `name`, as DWARF has it, is what `pattern` asks for.
bool name_matches(const std::string& pattern, const char* name);

} // namespace probec
