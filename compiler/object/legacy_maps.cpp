#include "compiler/object/legacy_maps.h"

#include "common/base/error.h"
#include "common/base/reader.h"
#include "common/elf/elf_edit.h"

#include <fmt/core.h>

namespace probec {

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
    // libbpf looks up the size of BTF's DATASEC "maps" by section name. So a copy of the section
    // header keeps that name, with a type that libbpf otherwise ignores.
    constexpr u32 ignored_type = 0x6fff4c03; // SHT_LLVM_ADDRSIG
    const ElfFile file(name, bytes);
    const Section* maps = file.section("maps");
    if (maps == nullptr)
        return bytes;
    ElfEditor editor(name, std::move(bytes));
    Elf64_Shdr shadow = editor.section(maps->index);
    shadow.sh_type = ignored_type;
    editor.add(shadow);
    editor.rename(maps->index, legacy_maps_section);
    return editor.finish();
}

} // namespace probec
