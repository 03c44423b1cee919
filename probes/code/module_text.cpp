#include "probes/code/module_text.h"

namespace probec {

bool decoding_passes_the_page(const ElfFile& module, const Symbols& symbols,
                              const Symbol& function) {
    const Section* own = module.section_at(function.address);
    const auto is_laid_out_with_it = [&](const Section* section) {
        return section != nullptr && section->is_loaded() && section->is_code() &&
               section->name.starts_with(".init") == own->name.starts_with(".init");
    };
    if (own == nullptr)
        return false;
    u64 end = 0;
    bool is_out_of_step = false;
    for (const Section& section : module.sections()) {
        if (!is_laid_out_with_it(&section))
            continue;
        const u64 alignment =
            elf64_getshdr(elf_getscn(module.handle(), section.index))->sh_addralign;
        const u64 start = round_up(end, std::max<u64>(alignment, 1));
        is_out_of_step |= section.index > own->index && (start - end) % 2 != 0;
        end = start + section.size;
    }
    // The sections' made-up addresses are in the kernel's order.
    return (end % 2 != 0 || is_out_of_step) &&
           std::ranges::none_of(symbols.all(), [&](const Symbol& symbol) {
               return symbol.address > function.address &&
                      is_laid_out_with_it(module.section_at(symbol.address));
           });
}

} // namespace probec
