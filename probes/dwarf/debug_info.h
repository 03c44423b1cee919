#pragma once

#include "common/base/lazy.h"
#include "common/elf/elf_file.h"
#include "probes/dwarf/die.h"

#include <map>
#include <unordered_map>

namespace probec {

// Where a name is in .debug_str, and where in .debug_info it may be used.
struct NameUses {
    std::vector<u32> strings;
    std::vector<u64> uses;
};

// libdw's view of one file, and the raw sections for what libdw cannot do.
class DebugInfo {
public:
    explicit DebugInfo(ElfFile& file);

    [[nodiscard]] Dwarf* handle() const { return dwarf_.get(); }
    [[nodiscard]] ElfFile& file() const { return file_; }
    [[nodiscard]] Bytes section(std::string_view name) const { return file_.contents(name); }

    // The path and build ID of the dwz supplementary file, from .gnu_debugaltlink.
    [[nodiscard]] std::optional<std::pair<std::string, std::string>> supplement_wanted() const;
    void set_supplement(std::unique_ptr<ElfFile> file);
    [[nodiscard]] DebugInfo* supplement() const { return supplement_.get(); }

    // Whether a function's DIE can have its origin in another unit, as with LTO.
    [[nodiscard]] bool refers_across_units() const { return *has_outer_origins_; }
    // Whether it can take its name from there, or from dwz's supplementary file. LLVM's units do
    // not count: those of one object file share their part of .debug_str_offsets, and are found
    // together.
    [[nodiscard]] bool may_borrow_names() const { return supplement_ || *borrows_names_; }
    [[nodiscard]] bool may_be_split() const { return *may_be_split_; }

    // Where the units of .debug_info begin. Each header is on a page of its own, so they are read
    // only as far as they are needed.
    [[nodiscard]] std::vector<u64> unit_offsets(size_t most = ~size_t{0}) const;
    // Where the unit begins that holds this offset in .debug_info.
    [[nodiscard]] u64 unit_around(u64 offset) const;
    // For a skeleton unit, this is the root of its split unit, in a .dwo file.
    [[nodiscard]] std::optional<Die> unit_at(u64 offset) const;
    // The addresses of its code.
    [[nodiscard]] std::vector<Range> code_of_unit_at(u64 offset) const;
    [[nodiscard]] std::vector<Die> units() const;

    // With its namespaces and classes, as in "ns::Class::method".
    [[nodiscard]] std::string qualified_name(Die die) const;

    mutable size_t searches = 0; // how many searches by name have scanned .debug_info
    std::map<std::string, NameUses, std::less<>> searched_ahead;

private:
    bool find_next_unit() const;

    ElfFile& file_;
    std::unique_ptr<ElfFile> supplement_file_;
    std::unique_ptr<DebugInfo> supplement_;
    Handle<Dwarf, dwarf_end> dwarf_;
    Lazy<bool> has_outer_origins_;
    Lazy<bool> borrows_names_;
    Lazy<bool> may_be_split_;
    mutable std::vector<u64> unit_bounds_{
        0}; // each known unit's start, and then the last one's end
    // The enclosing DIE of each function and scope, in the units that were asked about. DWARF has
    // no link to a parent, and libdw would walk the unit for each.
    mutable std::unordered_map<const void*, Die> parents_;
    mutable bool lacks_split_unit_ = false;
};

// Whether the file may have skeleton units, as -gsplit-dwarf makes them.
bool names_split_files(ElfFile& file);
bool is_split(Die unit);
// A section of the .dwo file that has `unit`. `name` is without that suffix.
Bytes split_section(Die unit, std::string_view name);

} // namespace probec
