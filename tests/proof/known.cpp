#include "proof/proof.h"

namespace probec::proof {

// In each, the program never uses the value, so no instruction bears on it.
std::span<const KnownFailure> known_failures() {
    static constexpr KnownFailure failures[] = {
        // GCC gives a parameter that it has removed the value from another call of the function.
        {8, "gcc-O2", "func1", "138ul ? U func3_v23->c", "138ul ? U func3_v23->b"},
        // It drops an assignment to a member of a struct that it has split up, and its note of it
        // too.
        {18, "gcc-O2", "program.c:32", "func1_v1.x += 1;", "func1_v1.x += 0;"},
    };
    return failures;
}

std::span<const KnownLibraryFailure> known_library_failures() {
    static constexpr KnownLibraryFailure failures[] = {
        // GCC makes one call of two on neighbouring lines, and keeps the second's line. The count
        // is right.
        {"gcc", "stbi__get8", "events too many from line 2058"},
        // A call left no code. It is not reported, since the name in the source is pasted by a
        // macro.
        {"gcc", "XXH_INLINE_XXH3_128bits", "not seen inlined: lines 19"},
    };
    return failures;
}

std::span<const KnownLibraryFailure> known_line_failures() {
    static constexpr KnownLibraryFailure failures[] = {
        // The line's marker is lost on some path, and none of the checks sees that.
        {"gcc", "stbi__decode_jpeg_image", "line 3388: MISCOUNTED"},
        {"gcc", "stbi__get_marker", "line 2887: MISCOUNTED"},
        {"gcc", "stbi__get_marker", "line 2888: MISCOUNTED"},
        {"gcc", "stbi__hdr_load", "line 7184: MISCOUNTED"},
        {"gcc", "stbi__parse_png_file", "line 5167: MISCOUNTED"},
        {"gcc", "stbiw__zlib_flushf", "line 842: MISCOUNTED"},
        {"gcc", "stbtt__handle_clipped_edge", "line 3055: MISCOUNTED"},
        {"gcc", "stb_c_lexer_get_token", "line 517: MISCOUNTED"},
        {"gcc", "stb_c_lexer_get_token", "line 525: MISCOUNTED"},
        {"gcc", "stb_c_lexer_get_token", "line 553: MISCOUNTED"},
        {"gcc", "stbi_write_jpg_core", "line 1562: MISCOUNTED"},
        {"gcc", "stbi_write_jpg_core", "line 1563: MISCOUNTED"},
        {"gcc", "stbsp__strlen_limited", "line 316: MISCOUNTED"},
        // Two cases of a switch share all their code, so this fires for both.
        {"gcc", "stbtt_InitFont_internal", "line 1486: MISCOUNTED"},
        // A macro assigns a variable in a stack slot, and the store is put off.
        {"gcc", "stbi_write_png_to_mem", "line 1199: WRONG"},
        {"gcc", "stbi_write_png_to_mem", "line 1201: WRONG"},
        // The variable is described as the member that it was read from, whose store was dropped.
        {"gcc", "stbiw__write3", "line 412: WRONG"},
        // GCC's location has another value than the last assignment's.
        {"gcc", "stbsp_vsprintfcb", "line 868: WRONG"},
        // A loop's flag is shown as 1 in each turn, and is 32 after the first.
        {"gcc", "stbtt__GetGlyphShapeTT", "more=0x1 (not 0x20)"},
        // A macro's statements have markers in one column, and one that is not the first is taken
        // for it.
        {"gcc", "stbsp_vsprintfcb", "line 1246: WRONG"},
    };
    return failures;
}

} // namespace probec::proof
