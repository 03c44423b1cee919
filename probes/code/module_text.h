// Finds the function of a module in which a kprobe can crash an x86-64 kernel.
//
// To see whether a kprobe can become a jump, can_optimize() decodes up to the next symbol. For the
// last one of a module's code, or of its init code, that is up to the end of the page. The zeros
// there decode in pairs, so after an odd number of bytes the last instruction reaches into the next
// page, which may not be mapped.
#pragma once

#include "common/elf/symbols.h"

namespace probec {

bool decoding_passes_the_page(const ElfFile& module, const Symbols& symbols,
                              const Symbol& function);

} // namespace probec
