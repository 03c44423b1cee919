#include "probes/locations/thread_local.h"

#include "common/base/reader.h"
#include "probes/locations/scope.h"

#include <gelf.h>

namespace probec {
namespace {

bool is_main_program(ElfFile& file) {
    for (Reader entries(file.contents(".dynamic"), ".dynamic"); !entries.done();)
        if (const auto entry = entries.read<Elf64_Dyn>();
            entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE) != 0)
            return true;
    return elf64_getehdr(file.handle())->e_type == ET_EXEC;
}

// The block's start has the same alignment as its image in the file.
std::optional<u64> size_of_block(ElfFile& file) {
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file.handle(), i, &segment) != nullptr; i++)
        if (segment.p_type == PT_TLS)
            return round_up(segment.p_vaddr + segment.p_memsz, std::max<u64>(segment.p_align, 1)) -
                   segment.p_vaddr;
    return std::nullopt;
}

bool is_for_glibc(ElfFile& file) {
    return text_of(file.contents(".dynstr")).find("GLIBC_2") != std::string_view::npos;
}

// glibc's thread control block has a pointer to the dynamic thread vector as its second word, and
// that has two words for each module. Only a block in the static area is believed.
Expr block_in_vector(const Expr& module) {
    constexpr u64 static_area = 64 << 10;
    const Expr vector = expr::load(expr::plus(expr::thread_pointer(), 8), 8, Space::User);
    const Expr block = expr::load(
        expr::binary(Op::Add, vector, expr::binary(Op::Multiply, module, 16)), 8, Space::User);
    return expr::select(expr::binary(Op::LessUnsigned,
                                     expr::binary(Op::Subtract, expr::thread_pointer(), block),
                                     static_area),
                        block, expr::failure());
}

} // namespace

Expr find_thread_block(const Image& image, const Image::KnownPc& vantage) {
    if (!image.is_program() || image.arch().tls_offset_relocation == 0)
        throw ValueUnavailable(Reason::ThreadLocal);
    ElfFile& file = *image.code();
    if (const auto size = is_main_program(file) ? size_of_block(file) : std::nullopt)
        return expr::plus(expr::thread_pointer(), -*size);
    // A slot for a named variable will not do, since another image's may take its place.
    for (Reader entries(file.contents(".rela.dyn"), ".rela.dyn"); !entries.done();) {
        const auto entry = entries.read<Elf64_Rela>();
        const auto slot = [&] {
            return expr::load(image.run_time_address(entry.r_offset, vantage), 8, Space::User);
        };
        if (entry.r_info == image.arch().tls_offset_relocation)
            return expr::plus(expr::binary(Op::Add, expr::thread_pointer(), slot()),
                              -static_cast<u64>(entry.r_addend));
        if (entry.r_info == image.arch().tls_module_relocation && is_for_glibc(file))
            return block_in_vector(slot());
    }
    // Unless that variable is at the offset that this file gives it.
    Reader symbols(file.contents(".dynsym"), ".dynsym");
    for (Reader entries(file.contents(".rela.dyn"), ".rela.dyn"); !entries.done();) {
        const auto entry = entries.read<Elf64_Rela>();
        if (ELF64_R_TYPE(entry.r_info) != image.arch().tls_module_relocation || !is_for_glibc(file))
            continue;
        const auto symbol =
            symbols.seek(ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym)).read<Elf64_Sym>();
        if (symbol.st_shndx == SHN_UNDEF)
            continue;
        const Expr pair = image.run_time_address(entry.r_offset, vantage);
        return expr::select(expr::binary(Op::Equal, expr::load(expr::plus(pair, 8), 8, Space::User),
                                         symbol.st_value),
                            block_in_vector(expr::load(pair, 8, Space::User)), expr::failure());
    }
    throw ValueUnavailable(Reason::DynamicThreadLocal);
}

} // namespace probec
