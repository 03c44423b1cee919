// An ELF file, read through libelf.
//
// A module's relocations are applied here. libdwfl applies only the absolute ones, and the kernel's
// tables, such as __jump_table, are PC-relative.
#pragma once

#include "common/base/fd.h"
#include "common/base/file.h"

#include <libelf.h>

#include <list>

namespace probec {

struct Section {
    std::string_view name;
    size_t index = 0;
    u32 type = 0;
    u64 flags = 0;
    u64 address = 0;
    u64 size = 0;
    u64 file_offset = 0;
    u32 link = 0;
    u32 info = 0;

    [[nodiscard]] bool is_loaded() const { return (flags & SHF_ALLOC) != 0; }
    [[nodiscard]] bool is_code() const { return (flags & SHF_EXECINSTR) != 0; }
    [[nodiscard]] Range range() const { return {address, address + size}; }
};

// A 64-bit little-endian ELF file, whether or not it or its sections are compressed.
//
// A relocatable file (a module) has every section at address 0. Its sections are given made-up,
// distinct addresses here and relocated on first use, so that it reads like a linked file.
class ElfFile {
public:
    // Those of a relocatable file's sections, and then of its undefined symbols.
    static constexpr Range made_up_addresses{0x1000000, 0x8000000};

    explicit ElfFile(std::string path);
    ElfFile(std::string name, std::vector<u8> bytes);
    ElfFile(const ElfFile&) = delete;
    ElfFile& operator=(const ElfFile&) = delete;
    ~ElfFile() = default;

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] Elf* handle() const { return elf_.get(); }
    [[nodiscard]] u16 machine() const { return machine_; }
    [[nodiscard]] bool is_relocatable() const { return relocatable_; }
    [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }

    [[nodiscard]] const Section* section(std::string_view name) const;
    [[nodiscard]] const Section* section_at(u64 address) const;
    [[nodiscard]] bool has_contents(std::string_view name) const;

    // Empty for a section that is absent or SHT_NOBITS.
    Bytes contents(const Section& section);
    Bytes contents(std::string_view name);
    // Whether `contents` point into the file's mapping, so are neither decompressed nor relocated.
    [[nodiscard]] bool is_mapped(Bytes contents) const;
    // From `address` to the end of its section.
    Bytes bytes_at(u64 address);
    // Decompresses and relocates the DWARF sections, since libdw cannot relocate them or read zstd.
    void prepare_dwarf();

    // In hex; empty where the file has none.
    std::string build_id();
    // The address of `symbol`, entry `index` of its table. Undefined symbols get made-up addresses.
    [[nodiscard]] u64 address_of(const Elf64_Sym& symbol, size_t index) const;

private:
    void read_headers(std::span<u8> image);
    Elf_Data* unpacked(const Section& section);
    void relocate(const Section& section, std::span<u8> data);

    std::string path_;
    Mapping mapping_;
    std::list<std::vector<u8>> buffers_;
    Handle<Elf, elf_end> elf_;
    u16 machine_ = 0;
    bool relocatable_ = false;
    std::vector<Section> sections_;
    std::vector<std::optional<Bytes>> contents_;
};

// Finds the GNU build ID in ELF notes. Returns it in hex, or "".
std::string build_id_in(Bytes notes);
std::string hex_of(Bytes bytes);

} // namespace probec
