// Finds a program's or a library's block of thread-local variables, from the thread pointer.
//
// On x86-64, the main program's block ends at the thread pointer. A library's is at a fixed
// distance too if it uses the initial-exec model, and its GOT then has that distance. Other
// libraries' blocks are in a table of the C library's, whose entries may be stale. So only glibc's
// is read, and an entry is believed only if its block is just below the thread pointer.
#pragma once

#include "probes/elf/image.h"

namespace probec {

// Throws ValueUnavailable if it cannot be found.
Expr find_thread_block(const Image& image, const Image::KnownPc& vantage);

} // namespace probec
