#include "proof/proof.h"

namespace probec::proof {

// In each, the program never uses the value, so no instruction bears on it.
std::span<const KnownFailure> known_failures() {
    static constexpr KnownFailure failures[] = {
        // GCC gives a parameter that it has removed the value from another call of the function.
        {8, "gcc-O2", "func1", "138ul ? U func3_v23->c", "138ul ? U func3_v23->b"},
        {8, "gcc-src", "func1", "138ul ? U func3_v23->c", "138ul ? U func3_v23->b"},
        // It drops an assignment to a member of a struct that it has split up, and its note of it
        // too.
        {18, "gcc-O2", "program.c:32", "func1_v1.x += 1;", "func1_v1.x += 0;"},
    };
    return failures;
}

std::span<const KnownFailure> known_failures_of_newest() {
    static constexpr KnownFailure failures[] = {
        // An assignment to a member is dropped. With the source, probec finds that.
        {7, "gcc-O2", "program.c:152"},
        {18, "gcc-Os", "program.c:32"},
        // A member's formula reads a register that has another value by then.
        {6, "gcc-O2", "func6"},
        {6, "gcc-src", "func6"},
        // The markers of an unrolled loop are all after its code.
        {17, "gcc-Os", "program.c:25"},
        // The line has an event too many.
        {14, "gcc-O2", "program.c:142"},
        {14, "gcc-src", "program.c:142"},
        {15, "gcc-Os", "program.c:94"},
    };
    return failures;
}

std::span<const KnownLibraryFailure> known_library_failures() {
    static const KnownLibraryFailure failures[] = {
        // GCC makes one call of two on neighbouring lines, and keeps the second's line. The count
        // is right.
        {{"gcc", "gcc-newest"}, "stbi__get8", "events too many from line 2058"},
        // A call left no code. It is not reported, since the name in the source is pasted by a
        // macro.
        {{"gcc"}, "XXH_INLINE_XXH3_128bits", "not seen inlined: lines 19"},
        // The call's marker is lost on some path, and none of the checks sees that.
        {{"gcc"}, "ma_pivots", "not seen inlined: lines 1503"},
        {{"gcc"}, "xa_is_node", "not seen inlined: lines 1377"},
        {{"gcc", "gcc-newest"}, "mas_slot", "not seen inlined: lines 4942"},
        {{"gcc", "gcc-newest"}, "xa_is_sibling", "not seen inlined: lines 1281"},
        {{"gcc-newest"}, "mas_is_ptr", "not seen inlined: lines 6300"},
        // The loop is vectorised, with stores no wider than a double's.
        {{"gcc-newest"}, "stbi__clamp", "not seen inlined: lines 2481"},
    };
    return failures;
}

std::span<const KnownLineFailure> known_line_failures() {
    static const KnownLineFailure failures[] = {
        // Too few events: the line's marker is lost on some path, or is taken for one path's only.
        {{"gcc", "gcc-small", "gcc-newest"}, "stb_c_lexer_get_token", {517, 525}},
        {{"gcc"}, "stbsp__strlen_limited", {316}},
        {{"gcc-small"}, "stbi__decode_jpeg_image", {3359}},
        {{"gcc-small"}, "stbi__hdr_test", {7027}},
        {{"gcc-small"}, "stbi__skip", {1626, 1627}},
        {{"gcc-small"}, "stbtt__handle_clipped_edge", {3031}},
        {{"gcc-small", "gcc-newest"}, "stbi__parse_png_file", {5167}},
        {{"gcc-small", "gcc-newest"}, "stbi__tga_test", {5770}},
        {{"gcc-newest"}, "stbi__decode_jpeg_header", {3338}},
        {{"gcc-newest"}, "stbi__tga_load", {5829, 5830}},
        {{"gcc", "gcc-newest"}, "__rb_erase_augmented", {210}},
        {{"gcc", "gcc-newest"}, "deflate_slow", {1030}},
        {{"gcc", "gcc-newest"}, "lzo1x_1_do_compress", {286}},
        {{"gcc", "gcc-newest"}, "mas_alloc_nodes", {1239}},
        {{"gcc", "gcc-newest"}, "mas_data_end", {1447}},
        {{"gcc", "gcc-newest"}, "mas_prev_nentry", {4942}},
        {{"gcc", "gcc-newest"}, "mas_wr_append", {4317}},
        {{"gcc", "gcc-newest"}, "xas_find_marked", {1377}},
        {{"gcc"}, "ma_data_end", {1416}},
        {{"gcc"}, "mas_is_span_wr", {3727}},
        {{"gcc"}, "mas_leaf_set_meta", {1984}},
        {{"gcc"}, "mas_next_entry", {4847}},
        {{"gcc"}, "mas_push_data", {3420}},
        {{"gcc"}, "mas_slot", {848, 849}},
        {{"gcc"}, "mas_wr_node_walk", {2304, 2305, 2306}},
        {{"gcc"}, "xa_is_sibling", {1264, 1265}},
        // The loop is vectorised, with stores no wider than a double's.
        {{"gcc-newest"}, "stbi__clamp", {2383, 2385, 2389}},
        {{"gcc-newest"},
         "stbi__idct_block",
         {2475, 2476, 2477, 2478, 2481, 2482, 2483, 2484, 2485, 2486, 2487, 2488}},
        // Too many events.
        {{"gcc"}, "mas_wr_node_walk", {2295}},
        {{"gcc", "gcc-newest"}, "xa_mark_clear", {74}},
        {{"gcc-newest"}, "LZ4_getPositionOnHash", {146}},
        {{"gcc-newest"}, "ma_pivots", {632}},
        {{"gcc-newest"}, "stbi__bmp_parse_header", {5388}},
        {{"gcc-newest"}, "stbi__skip", {1631}},
        {{"gcc-newest"}, "stbi_write_jpg_core", {1478}},
        {{"gcc-newest"}, "stbtt__handle_clipped_edge", {3032}},
        // This is the second line of a test whose first assigns the variable. Optimised code marks
        // the whole test there, and unoptimised code only its end.
        {{"gcc", "gcc-newest"}, "longest_match", {691}, "cur_match"},
        // The values are not those of the executions, in their order. The cause is not known.
        {{"gcc-newest"}, "stbiw__jpg_processDU", {1380, 1381}, "i"},
        {{"gcc-newest"}, "ttUSHORT", {1286}, "p"},
    };
    return failures;
}

} // namespace probec::proof
