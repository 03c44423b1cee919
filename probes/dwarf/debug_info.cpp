#include "probes/dwarf/debug_info.h"

#include "common/base/error.h"
#include "common/base/reader.h"
#include "common/base/report.h"
#include "common/base/text.h"

#include <algorithm>
#include <fmt/core.h>

namespace probec {
namespace {

bool has_outer_origins(std::string_view abbreviations) {
    for (size_t at = abbreviations.find(char{DW_FORM_ref_addr}, 1); at != npos;
         at = abbreviations.find(char{DW_FORM_ref_addr}, at + 1))
        if (abbreviations[at - 1] == DW_AT_abstract_origin ||
            abbreviations[at - 1] == DW_AT_specification)
            return true;
    return false;
}

void add_parents(Die parent, std::unordered_map<const void*, Die>& parents, int depth) {
    constexpr int deepest = 64;
    for (const Die child : Children(parent))
        if (const int tag = tag_of(child);
            depth < deepest &&
            (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
             tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
             tag == DW_TAG_enumeration_type || tag == DW_TAG_lexical_block)) {
            parents.emplace(child.addr, parent);
            add_parents(child, parents, depth + 1);
        }
}

bool read_root(Dwarf* dwarf, u64 offset, Die& root) {
    Dwarf_Off next = 0;
    size_t header_size = 0;
    return dwarf_next_unit(dwarf, offset, &next, &header_size, nullptr, nullptr, nullptr, nullptr,
                           nullptr, nullptr) == 0 &&
           dwarf_offdie(dwarf, offset + header_size, &root) != nullptr;
}

} // namespace

DebugInfo::DebugInfo(ElfFile& file)
    : file_(file),
      has_outer_origins_([this] { return has_outer_origins(text_of(section(".debug_abbrev"))); }),
      borrows_names_([this] {
          return refers_across_units() && std::ranges::any_of(units(), [](Die root) {
                     return !has_own(root, DW_AT_str_offsets_base) &&
                            number_of(root, DW_AT_language) != DW_LANG_Mips_Assembler;
                 });
      }),
      may_be_split_([this] { return names_split_files(file_); }) {
    file.prepare_dwarf();
    dwarf_.reset(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr));
    if (!dwarf_)
        fail(fmt::format("cannot read the DWARF of '{}': {}", file.path(), dwarf_errmsg(-1)),
             "rebuild or reinstall the file");
}

std::optional<std::pair<std::string, std::string>> DebugInfo::supplement_wanted() const {
    Reader link(section(".gnu_debugaltlink"), ".gnu_debugaltlink");
    if (link.done())
        return std::nullopt;
    std::string path(link.c_string());
    return std::pair(std::move(path), hex_of(link.take(link.left())));
}

void DebugInfo::set_supplement(std::unique_ptr<ElfFile> file) {
    supplement_file_ = std::move(file);
    supplement_ = std::make_unique<DebugInfo>(*supplement_file_);
    dwarf_setalt(handle(), supplement_->handle());
}

bool DebugInfo::find_next_unit() const {
    Reader reader(section(".debug_info"), ".debug_info");
    if (reader.seek(unit_bounds_.back()).done())
        return false;
    const u64 length = reader.read<u32>();
    reader.take(length == 0xffffffff ? reader.read<u64>() : length);
    unit_bounds_.push_back(reader.offset());
    return true;
}

std::vector<u64> DebugInfo::unit_offsets(size_t most) const {
    while (unit_bounds_.size() <= most && find_next_unit()) {
    }
    const auto known = std::span(unit_bounds_).first(std::min(most, unit_bounds_.size() - 1));
    return {known.begin(), known.end()};
}

u64 DebugInfo::unit_around(u64 offset) const {
    while (unit_bounds_.back() <= offset && find_next_unit()) {
    }
    return std::ranges::upper_bound(unit_bounds_, offset)[-1];
}

// libdw cannot read a skeleton's range list through its split unit.
std::vector<Range> DebugInfo::code_of_unit_at(u64 offset) const {
    Die root;
    return read_root(handle(), offset, root) ? ranges_of(root) : std::vector<Range>{};
}

std::optional<Die> DebugInfo::unit_at(u64 offset) const {
    Die root;
    if (!read_root(handle(), offset, root))
        return std::nullopt;
    // libdw opens the .dwo file, and checks that it is of this build.
    u8 kind = 0;
    Die split{};
    if (dwarf_cu_info(root.cu, nullptr, &kind, nullptr, &split, nullptr, nullptr, nullptr) != 0 ||
        kind != DW_UT_skeleton)
        return root;
    if (split.addr != nullptr)
        return split;
    if (!std::exchange(lacks_split_unit_, true))
        warn(fmt::format(
                 "'{}{}' in '{}' is missing or of another build, so '{}' may have sites that "
                 "are not found",
                 string_of(root, DW_AT_dwo_name), string_of(root, DW_AT_GNU_dwo_name),
                 string_of(root, DW_AT_comp_dir), file_.path()),
             "keep the .dwo files where they were built, or build without split debug info");
    return root;
}

std::vector<Die> DebugInfo::units() const {
    std::vector<Die> roots;
    for (const u64 offset : unit_offsets())
        if (const auto root = unit_at(offset))
            roots.push_back(*root);
    return roots;
}

std::string DebugInfo::qualified_name(Die die) const {
    Die declaration = declaration_for(die);
    Die root;
    if (dwarf_diecu(&declaration, &root, nullptr, nullptr) != nullptr &&
        parents_.emplace(root.addr, root).second)
        add_parents(root, parents_, 0);
    std::string name = name_of(die);
    for (auto link = parents_.find(declaration.addr);
         link != parents_.end() && link->second.addr != root.addr;
         link = parents_.find(link->second.addr))
        if (const std::string outer = name_of(link->second); !outer.empty())
            name.insert(0, outer + "::");
    return name;
}

bool names_split_files(ElfFile& file) {
    constexpr char suffix[] = ".dwo";
    // A split unit's addresses stay in .debug_addr, which GCC makes for nothing else.
    const Bytes strings = file.has_contents(".debug_addr") ? file.contents(".debug_str") : Bytes{};
    return !strings.empty() &&
           memmem(strings.data(), strings.size(), suffix, sizeof suffix) != nullptr;
}

bool is_split(Die unit) {
    u8 kind = 0;
    dwarf_cu_info(unit.cu, nullptr, &kind, nullptr, nullptr, nullptr, nullptr, nullptr);
    return kind == DW_UT_split_compile;
}

Bytes split_section(Die unit, std::string_view name) {
    Elf* file = dwarf_getelf(dwarf_cu_getdwarf(unit.cu));
    const std::string wanted = fmt::format("{}.dwo", name);
    size_t names = 0;
    elf_getshdrstrndx(file, &names);
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file, section)) != nullptr;) {
        const Elf64_Shdr* header = elf64_getshdr(section);
        const char* own = header != nullptr ? elf_strptr(file, names, header->sh_name) : nullptr;
        if (const Elf_Data* data =
                own != nullptr && own == wanted ? elf_getdata(section, nullptr) : nullptr)
            return {static_cast<const u8*>(data->d_buf), data->d_buf != nullptr ? data->d_size : 0};
    }
    return {};
}

} // namespace probec
