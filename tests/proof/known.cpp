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
        {"gcc", "stb_c_lexer_get_token", "line 517: MISCOUNTED"},
        {"gcc", "stb_c_lexer_get_token", "line 525: MISCOUNTED"},
        {"gcc", "stbsp__strlen_limited", "line 316: MISCOUNTED"},
        {"gcc-small", "stb_c_lexer_get_token", "line 517: MISCOUNTED"},
        {"gcc-small", "stb_c_lexer_get_token", "line 525: MISCOUNTED"},
        {"gcc-small", "stbi__decode_jpeg_image", "line 3359: MISCOUNTED"},
        {"gcc-small", "stbi__hdr_test", "line 7027: MISCOUNTED"},
        {"gcc-small", "stbi__parse_png_file", "line 5167: MISCOUNTED"},
        {"gcc-small", "stbi__skip", "line 1626: MISCOUNTED"},
        {"gcc-small", "stbi__skip", "line 1627: MISCOUNTED"},
        {"gcc-small", "stbi__tga_test", "line 5770: MISCOUNTED"},
        {"gcc-small", "stbtt__handle_clipped_edge", "line 3031: MISCOUNTED"},
    };
    return failures;
}

} // namespace probec::proof
