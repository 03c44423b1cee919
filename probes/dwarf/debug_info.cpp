#include "probes/dwarf/debug_info.h"

#include "common/base/error.h"
#include "common/base/reader.h"

#include <fmt/core.h>

namespace probec {
namespace {

std::vector<u64> find_units(Bytes info) {
    std::vector<u64> offsets{0};
    for (Reader reader(info, ".debug_info"); !reader.done();) {
        const u64 length = reader.read<u32>();
        reader.take(length == 0xffffffff ? reader.read<u64>() : length);
        offsets.push_back(reader.offset());
    }
    return offsets;
}

} // namespace

DebugInfo::DebugInfo(ElfFile& file)
    : file_(file), unit_offsets_([this] { return find_units(section(".debug_info")); }) {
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

std::optional<Die> DebugInfo::unit_at(u64 offset) const {
    Dwarf_Off next = 0;
    size_t header_size = 0;
    Die root;
    if (dwarf_next_unit(handle(), offset, &next, &header_size, nullptr, nullptr, nullptr, nullptr,
                        nullptr, nullptr) != 0 ||
        dwarf_offdie(handle(), offset + header_size, &root) == nullptr)
        return std::nullopt;
    return root;
}

std::vector<Die> DebugInfo::units() const {
    std::vector<Die> roots;
    for (const u64 offset : unit_offsets())
        if (const auto root = unit_at(offset))
            roots.push_back(*root);
    return roots;
}

} // namespace probec
