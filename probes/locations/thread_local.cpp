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

} // namespace

Expr find_thread_block(const Image& image, const Image::KnownPc& vantage) {
    if (!image.is_program() || image.arch().tls_offset_relocation == 0)
        throw ValueUnavailable(Reason::ThreadLocal);
    ElfFile& file = *image.code();
    if (const auto size = is_main_program(file) ? size_of_block(file) : std::nullopt)
        return expr::plus(expr::thread_pointer(), -*size);
    // A slot for a named variable will not do, since another image's may take its place.
    for (Reader entries(file.contents(".rela.dyn"), ".rela.dyn"); !entries.done();)
        if (const auto entry = entries.read<Elf64_Rela>();
            entry.r_info == image.arch().tls_offset_relocation)
            return expr::plus(
                expr::binary(
                    Op::Add, expr::thread_pointer(),
                    expr::load(image.run_time_address(entry.r_offset, vantage), 8, Space::User)),
                -static_cast<u64>(entry.r_addend));
    throw ValueUnavailable(Reason::DynamicThreadLocal);
}

} // namespace probec
