#include "common/elf/elf_edit.h"

#include "common/base/reader.h"

namespace probec {

ElfEditor::ElfEditor(std::string name, std::vector<u8> bytes)
    : name_(std::move(name)), bytes_(std::move(bytes)) {
    Reader reader(bytes_, name_);
    header_ = reader.read<Elf64_Ehdr>();
    sections_.resize(header_.e_shnum);
    reader.seek(header_.e_shoff);
    for (Elf64_Shdr& one : sections_)
        one = reader.read<Elf64_Shdr>();
    if (header_.e_shstrndx >= sections_.size())
        reader.damaged();
    const Elf64_Shdr& table = sections_[header_.e_shstrndx];
    names_ = text_of(reader.seek(table.sh_offset).take(table.sh_size));
}

u64 ElfEditor::append(const void* data, size_t size) {
    const u64 at = round_up(bytes_.size(), 8);
    bytes_.resize(at + size);
    std::memcpy(&bytes_[at], data, size);
    return at;
}

void ElfEditor::add(std::string_view name, Bytes contents) {
    add({.sh_type = SHT_PROGBITS,
         .sh_offset = append(contents.data(), contents.size()),
         .sh_size = contents.size(),
         .sh_addralign = 1});
    rename(sections_.size() - 1, name);
}

void ElfEditor::rename(size_t index, std::string_view name) {
    sections_.at(index).sh_name = static_cast<u32>(names_.size());
    names_ += name;
    names_ += '\0';
}

std::vector<u8> ElfEditor::finish() {
    Elf64_Shdr& table = sections_[header_.e_shstrndx];
    table.sh_size = names_.size();
    table.sh_offset = append(names_.data(), names_.size());
    header_.e_shnum = static_cast<u16>(sections_.size());
    header_.e_shoff = append(sections_.data(), sections_.size() * sizeof(Elf64_Shdr));
    std::memcpy(bytes_.data(), &header_, sizeof header_);
    return std::move(bytes_);
}

} // namespace probec
