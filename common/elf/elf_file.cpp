#include "common/elf/elf_file.h"

#include "common/arch/arch.h"
#include "common/base/error.h"
#include "common/base/reader.h"
#include "common/elf/decompress.h"

#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>

namespace probec {
namespace {

constexpr u64 first_made_up_address = ElfFile::made_up_addresses.begin;
constexpr u64 first_undefined_address = 0x7000000;
constexpr u32 zstd_section = 2; // ELFCOMPRESS_ZSTD, which older headers lack

// arm64's vmlinux leaves the pointers in its data zero until boot. This gives them their link-time
// values.
void fill_in_pointers(Bytes relocations, const Section& section, std::span<u8> data) {
    for (Reader entries(relocations, ".rela.dyn"); !entries.done();)
        if (const auto entry = entries.read<Elf64_Rela>();
            entry.r_info == R_AARCH64_RELATIVE && data.size() >= sizeof entry.r_addend &&
            entry.r_offset - section.address <= data.size() - sizeof entry.r_addend)
            std::memcpy(&data[entry.r_offset - section.address], &entry.r_addend,
                        sizeof entry.r_addend);
}

} // namespace

ElfFile::ElfFile(std::string path) : path_(std::move(path)), mapping_(Mapping::of_file(path_)) {
    if (const auto kind = compression_of(mapping_.bytes()))
        read_headers(buffers_.emplace_back(decompress(mapping_.bytes(), *kind, 0, path_)));
    else
        read_headers(mapping_.bytes());
}

ElfFile::ElfFile(std::string name, std::vector<u8> bytes) : path_(std::move(name)) {
    read_headers(buffers_.emplace_back(std::move(bytes)));
}

void ElfFile::read_headers(std::span<u8> image) {
    if (!text_of(image).starts_with(ELFMAG))
        fail(fmt::format("'{}' is not an ELF file", path_),
             "name a program, a library, a module or an uncompressed vmlinux");
    elf_version(EV_CURRENT);
    elf_.reset(elf_memory(reinterpret_cast<char*>(image.data()), image.size()));
    GElf_Ehdr header;
    size_t names = 0;
    if (!elf_ || gelf_getehdr(handle(), &header) == nullptr ||
        elf_getshdrstrndx(handle(), &names) != 0 || header.e_shoff > image.size() ||
        u64{header.e_shnum} * header.e_shentsize > image.size() - header.e_shoff)
        fail(fmt::format("'{}' is damaged or cut short", path_), "rebuild or reinstall it");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        fail(fmt::format("'{}' is not 64-bit little-endian code", path_), supported_files_hint());
    machine_ = header.e_machine;
    relocatable_ = header.e_type == ET_REL;

    u64 next_address = first_made_up_address;
    GElf_Shdr raw;
    for (size_t index = 0; gelf_getshdr(elf_getscn(handle(), index), &raw) != nullptr; index++) {
        const char* name = elf_strptr(handle(), names, raw.sh_name);
        Section& added = sections_.emplace_back(
            Section{name != nullptr ? name : "", index, raw.sh_type, raw.sh_flags, raw.sh_addr,
                    raw.sh_size, raw.sh_offset, raw.sh_link, raw.sh_info});
        if (relocatable_ && added.is_loaded()) {
            added.address = next_address;
            next_address = round_up(next_address + added.size + 1, 4096);
        }
    }
    contents_.resize(sections_.size());
}

const Section* ElfFile::section(std::string_view name) const {
    const auto found = std::ranges::find_if(sections_, [&](const Section& candidate) {
        return candidate.name == name || (candidate.name.starts_with(".zdebug_") &&
                                          candidate.name.substr(2) == name.substr(1));
    });
    return found == sections_.end() ? nullptr : &*found;
}

const Section* ElfFile::section_at(u64 address) const {
    const auto found = std::ranges::find_if(sections_, [&](const Section& candidate) {
        return candidate.is_loaded() && (candidate.flags & SHF_TLS) == 0 &&
               candidate.range().contains(address);
    });
    return found == sections_.end() ? nullptr : &*found;
}

bool ElfFile::has_contents(std::string_view name) const {
    const Section* found = section(name);
    return found != nullptr && found->type != SHT_NOBITS && found->size != 0;
}

// Decompresses a section. libdw sees the result too, since it uses the same libelf handle.
Elf_Data* ElfFile::unpacked(const Section& section) {
    Elf_Scn* raw = elf_getscn(handle(), section.index);
    if (section.name.starts_with(".zdebug_"))
        elf_compress_gnu(raw, 0, 0);
    Elf_Data* data = elf_getdata(raw, nullptr);
    if (data == nullptr || data->d_buf == nullptr)
        fail(fmt::format("cannot read section {} of '{}': {}", section.name, path_, elf_errmsg(-1)),
             "rebuild or reinstall the file");
    if ((section.flags & SHF_COMPRESSED) == 0)
        return data;

    Reader reader({static_cast<const u8*>(data->d_buf), data->d_size}, section.name);
    const auto header = reader.read<Elf64_Chdr>();
    std::vector<u8>& plain = buffers_.emplace_back(
        decompress(reader.take(reader.left()),
                   header.ch_type == zstd_section ? Compression::Zstd : Compression::Zlib,
                   header.ch_size + 1, fmt::format("{} of '{}'", section.name, path_)));
    // Some versions of libdw call elf_getdata(), and others elf_rawdata().
    for (Elf_Data* view : {data, elf_rawdata(raw, nullptr)}) {
        view->d_buf = plain.data();
        view->d_size = plain.size();
        view->d_type = ELF_T_BYTE;
    }
    GElf_Shdr changed;
    gelf_getshdr(raw, &changed);
    changed.sh_flags &= ~u64{SHF_COMPRESSED};
    gelf_update_shdr(raw, &changed);
    return data;
}

Bytes ElfFile::contents(const Section& section) {
    std::optional<Bytes>& known = contents_[section.index];
    if (known)
        return *known;
    if (section.type == SHT_NOBITS || section.size == 0)
        return {};
    const Elf_Data* data = unpacked(section);
    const std::span bytes(static_cast<u8*>(data->d_buf), data->d_size);
    known = bytes;
    if (relocatable_)
        relocate(section, bytes);
    else if (machine_ == EM_AARCH64 && section.is_loaded() && !section.is_code() &&
             section.type == SHT_PROGBITS)
        fill_in_pointers(contents(".rela.dyn"), section, bytes);
    return bytes;
}

Bytes ElfFile::contents(std::string_view name) {
    const Section* found = section(name);
    return found != nullptr ? contents(*found) : Bytes{};
}

bool ElfFile::is_mapped(Bytes contents) const {
    return !relocatable_ &&
           reinterpret_cast<u64>(contents.data()) - reinterpret_cast<u64>(mapping_.bytes().data()) <
               mapping_.bytes().size();
}

Bytes ElfFile::bytes_at(u64 address) {
    const Section* found = section_at(address);
    if (found == nullptr)
        return {};
    const Bytes all = contents(*found);
    return all.subspan(std::min<u64>(address - found->address, all.size()));
}

void ElfFile::prepare_dwarf() {
    for (const Section& candidate : sections_)
        if (candidate.name.starts_with(".debug_") || candidate.name.starts_with(".zdebug_"))
            contents(candidate);
}

u64 ElfFile::address_of(const Elf64_Sym& symbol, size_t index) const {
    if (!relocatable_)
        return symbol.st_value;
    if (symbol.st_shndx == SHN_UNDEF)
        return first_undefined_address + (index * 16);
    return symbol.st_value +
           (symbol.st_shndx < sections_.size() ? sections_[symbol.st_shndx].address : 0);
}

void ElfFile::relocate(const Section& section, std::span<u8> data) {
    const Arch* arch = find_arch(machine_);
    for (const Section& table : sections_) {
        if (arch == nullptr || table.type != SHT_RELA || table.info != section.index ||
            table.link >= sections_.size())
            continue;
        Reader symbols(contents(sections_[table.link]), "a symbol table");
        for (Reader entries(contents(table), table.name); !entries.done();) {
            const auto entry = entries.read<Elf64_Rela>();
            const auto known =
                std::ranges::find(arch->relocations, ELF64_R_TYPE(entry.r_info), &Relocation::type);
            if (known == arch->relocations.end())
                continue; // probec does not read what other relocation types patch
            const Relocation& patch = *known;
            if (entry.r_offset > data.size() || patch.size > data.size() - entry.r_offset)
                entries.damaged();
            const size_t index = ELF64_R_SYM(entry.r_info);
            const auto symbol = symbols.seek(index * sizeof(Elf64_Sym)).read<Elf64_Sym>();
            u64 value =
                address_of(symbol, index) + static_cast<u64>(entry.r_addend) -
                (patch.is_relative ? (section.address + entry.r_offset) & -patch.place_alignment
                                   : 0);
            if (patch.encode != nullptr)
                value = patch.encode(Reader(data, section.name).seek(entry.r_offset).read<u32>(),
                                     value);
            std::memcpy(data.data() + entry.r_offset, &value, patch.size);
        }
    }
}

std::string ElfFile::build_id() {
    for (const Section& candidate : sections_)
        if (candidate.name == ".note.gnu.build-id" || candidate.name == ".notes")
            return build_id_in(contents(candidate));
    return "";
}

std::string build_id_in(Bytes notes) {
    Reader reader(notes, "an ELF note");
    while (reader.left() >= sizeof(Elf64_Nhdr)) {
        const auto header = reader.read<Elf64_Nhdr>();
        const Bytes name = reader.take(round_up(header.n_namesz, 4));
        if (header.n_type == NT_GNU_BUILD_ID && text_of(name) == std::string_view("GNU\0", 4))
            return hex_of(reader.take(header.n_descsz));
        reader.take(round_up(header.n_descsz, 4));
    }
    return "";
}

std::string hex_of(Bytes bytes) {
    std::string hex;
    for (const u8 byte : bytes)
        hex += fmt::format("{:02x}", byte);
    return hex;
}

} // namespace probec
