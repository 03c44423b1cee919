#include "object/legacy_maps.h"

#include "base/error.h"
#include "base/reader.h"

#include <fmt/core.h>

namespace probec {
namespace {

u64 append(std::vector<u8>& bytes, const void* data, size_t size) {
    const u64 at = round_up(bytes.size(), 8);
    bytes.resize(at + size);
    std::memcpy(&bytes[at], data, size);
    return at;
}

} // namespace

std::vector<LegacyMap> read_legacy_maps(ElfFile& file, const std::vector<Symbol>& symbols) {
    constexpr u64 least_size = 4 * sizeof(u32);
    std::vector<LegacyMap> maps;
    const Section* section = file.section("maps");
    if (section == nullptr)
        return maps;
    for (const Symbol& symbol : symbols)
        if (section->range().contains(symbol.address))
            maps.push_back({symbol.name, symbol.address - section->address});
    for (size_t i = 0; i < maps.size(); i++) {
        // Old compilers gave symbols no size.
        LegacyMap& map = maps[i];
        const u64 size = (i + 1 < maps.size() ? maps[i + 1].offset : section->size) - map.offset;
        if (size < least_size)
            fail(fmt::format("'{}' in '{}' is too small to define a map", map.name, file.path()),
                 "give it four 32-bit words: the type, the key's and value's sizes, and the "
                 "capacity");
        Reader words(Reader(file.contents(*section), "a map").seek(map.offset).take(size), "a map");
        for (u32* word : {&map.type, &map.key_size, &map.value_size, &map.max_entries, &map.flags,
                          &map.inner_map, &map.numa_node})
            *word = words.left() >= sizeof(u32) ? words.read<u32>() : 0;
    }
    return maps;
}

std::vector<u8> with_legacy_maps_renamed(const std::string& name, std::vector<u8> bytes) {
    // libbpf passes over a section of this type, but still finds the size that BTF wants by name.
    constexpr u32 ignored_type = 0x6fff4c03; // SHT_LLVM_ADDRSIG
    const ElfFile file(name, bytes);
    const Section* maps = file.section("maps");
    if (maps == nullptr)
        return bytes;
    Reader reader(bytes, name);
    auto header = reader.read<Elf64_Ehdr>();
    std::vector<Elf64_Shdr> sections(header.e_shnum);
    reader.seek(header.e_shoff);
    for (Elf64_Shdr& section : sections)
        section = reader.read<Elf64_Shdr>();
    if (std::max<size_t>(header.e_shstrndx, maps->index) >= sections.size())
        reader.damaged();

    sections.push_back(sections[maps->index]);
    sections.back().sh_type = ignored_type;
    Elf64_Shdr& table = sections[header.e_shstrndx];
    std::string names(text_of(reader.seek(table.sh_offset).take(table.sh_size)));
    sections[maps->index].sh_name = static_cast<u32>(names.size());
    names += legacy_maps_section;
    table.sh_size = names.size() + 1;
    table.sh_offset = append(bytes, names.c_str(), table.sh_size);
    header.e_shnum++;
    header.e_shoff = append(bytes, sections.data(), sections.size() * sizeof(Elf64_Shdr));
    std::memcpy(bytes.data(), &header, sizeof header);
    return bytes;
}

} // namespace probec
