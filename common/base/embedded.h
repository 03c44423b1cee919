// Files that the build puts into a binary; see probec_embed in cmake/targets.cmake.
#pragma once

#include "common/base/ints.h"

namespace probec {

struct EmbeddedFile {
    const char* name;
    const char* begin;
    const char* end; // points at a terminating NUL

    [[nodiscard]] std::string_view text() const { return {begin, end}; }
};

} // namespace probec

#define PROBEC_EMBED(label, path)                                                                  \
    __asm__(".pushsection .rodata\n.balign 8\n" #label ": .incbin \"" path "\"\n" #label           \
            "_end: .byte 0\n.popsection");                                                         \
    extern "C" __attribute__((visibility("hidden"))) const char label[], label##_end[]
