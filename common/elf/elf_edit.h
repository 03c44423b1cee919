#pragma once

#include "common/elf/elf_file.h"

namespace probec {

// Adds and renames sections of a relocatable ELF file, by appending a new section header table.
class ElfEditor {
public:
    // `name` is for errors.
    ElfEditor(std::string name, std::vector<u8> bytes);

    [[nodiscard]] const Elf64_Shdr& section(size_t index) const { return sections_.at(index); }
    void add(const Elf64_Shdr& header) { sections_.push_back(header); }
    // Adds a section without SHF_ALLOC.
    void add(std::string_view name, Bytes contents);
    void rename(size_t index, std::string_view name);
    std::vector<u8> finish();

private:
    u64 append(const void* data, size_t size);

    std::string name_;
    std::vector<u8> bytes_;
    Elf64_Ehdr header_{};
    std::vector<Elf64_Shdr> sections_;
    std::string names_;
};

} // namespace probec
