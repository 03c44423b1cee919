#include "proof/proof.h"

namespace probec::proof {

std::span<const KnownFailure> known_failures() {
    const std::vector<std::string_view> all{"", "--gcc-14", "--newest"};
    static const KnownFailure failures[] = {
        // A number that did not fit its bitfield is described uncut.
        {all, 1, {"gcc-O2", "gcc-Os"}, {"func3", "program.c:85"}},
        {all, 6, {"gcc-Os"}, {"func0", "program.c:26"}},
        {{"--gcc-14"}, 4020, {"no-src-O2", "no-src-Os"}, {"func2", "program.c:55"}},
        // The variable is described as stepped along with another that had the same value.
        {{"--newest"},
         9,
         {"gcc-O2", "gcc-Os"},
         {"program.c:129", "program.c:132", "program.c:134"}},
        // Clang describes a value by the register that has it shifted further.
        {{""}, 57, {"clang-Os"}, {"func6"}},
        // GCC removed a test whose branch has no code, and describes the branch as taken.
        {{"--gcc-14"},
         3008,
         {"gcc-O2", "gcc-Os", "no-src-O2", "no-src-Os"},
         {"program.c:90", "program.c:97"}},
        // The second copy of an unrolled loop has no marker of the step, and the first's counter.
        {{"--gcc-14"}, 3011, {"gcc-Os"}, {"program.c:27", "program.c:28"}},
        // The value is wrong, and the cause is not known.
        {{"", "--gcc-14"}, 60, {"gcc-O2"}, {"program.c:113"}},
        // The line has events though it never runs. With the source, probec finds that.
        {all, 2, {"no-src-Os"}, {"program.c:57"}},
        {{"", "--gcc-14"}, 51, {"no-src-Os"}, {"program.c:43"}},
        // The line has too few events.
        {{"--gcc-14"}, 59, {"gcc-Os", "no-src-Os"}, {"program.c:87"}},
        {{"--gcc-14"}, 3004, {"gcc-O2", "no-src-O2"}, {"program.c:32"}},
        // The call's marker left its loop. With the source, probec finds that.
        {{"--gcc-14"}, 4012, {"no-src-O2"}, {"func0"}},
    };
    return failures;
}

std::span<const KnownLibraryFailure> known_library_failures() {
    static const KnownLibraryFailure failures[] = {
        // GCC makes one call of two on neighbouring lines, and keeps the second's line. The count
        // is right.
        {{"gcc", "gcc-14", "gcc-newest"}, "stbi__get8", "events too many from line 2058"},
        // A call left no code. It is not reported, since the name in the source is pasted by a
        // macro.
        {{"gcc", "gcc-14"}, "XXH_INLINE_XXH3_128bits", "not seen inlined: lines 19"},
        // The call's marker is lost on some path, and none of the checks sees that.
        {{"gcc", "gcc-14", "gcc-newest"}, "mas_slot", "not seen inlined: lines 4942"},
        {{"gcc", "gcc-14", "gcc-newest"}, "xa_is_sibling", "not seen inlined: lines 1281"},
        {{"gcc-checked"}, "mte_parent", "not seen inlined: lines 1675"},
        {{"gcc-newest"}, "xa_is_internal", "not seen inlined: lines 1242"},
        // In the generated error paths, the same.
        {{"gcc"}, "error-paths-6:has_flag", "not seen inlined: lines 88 "},
        {{"gcc"}, "error-paths-7:take", "not seen inlined: lines 50 "},
        {{"gcc"}, "error-paths-7:weight_of", "not seen inlined: lines 366 "},
        // The call left no code, and its statement was merged with another that has one.
        {{"gcc"}, "ttULONG", "not seen inlined: lines 1478"},
        {{"gcc-newest"}, "ttULONG", "not seen inlined: lines 1485"},
        // The loop is vectorised, with stores no wider than a double's.
        {{"gcc-newest"}, "stbi__clamp", "not seen inlined: lines 2481"},
    };
    return failures;
}

std::span<const KnownLineFailure> known_line_failures() {
    static const KnownLineFailure failures[] = {
        // Too few events: the line's marker is lost on some path, or is taken for one path's only.
        {{"gcc", "gcc-14", "gcc-newest", "gcc-small"}, "stb_c_lexer_get_token", {517, 525}},
        {{"gcc"}, "stbsp__strlen_limited", {316}},
        {{"gcc-small"}, "stbi__decode_jpeg_image", {3359}},
        {{"gcc-small"}, "stbi__hdr_test", {7027}},
        {{"gcc-small"}, "stbi__skip", {1626, 1627}},
        {{"gcc-small"}, "stbtt__handle_clipped_edge", {3031}},
        {{"gcc-14", "gcc-newest", "gcc-small"}, "stbi__tga_test", {5770}},
        {{"gcc-newest"}, "stbi__tga_load", {5829, 5830}},
        {{"gcc", "gcc-14", "gcc-newest"}, "__rb_erase_augmented", {210}},
        {{"gcc", "gcc-14", "gcc-newest"}, "deflate_slow", {1030}},
        {{"gcc", "gcc-14", "gcc-newest"}, "lzo1x_1_do_compress", {286}},
        {{"gcc", "gcc-14", "gcc-newest"}, "mas_alloc_nodes", {1239}},
        {{"gcc", "gcc-14", "gcc-newest"}, "mas_data_end", {1447}},
        {{"gcc", "gcc-14", "gcc-newest"}, "mas_prev_nentry", {4942}},
        {{"gcc", "gcc-14", "gcc-newest"}, "mas_wr_append", {4317, 4330}},
        {{"gcc", "gcc-14", "gcc-newest"}, "xas_find_marked", {1377}},
        {{"gcc", "gcc-14", "gcc-newest"}, "mas_leaf_set_meta", {1984}},
        {{"gcc", "gcc-14"}, "mas_push_data", {3420}},
        {{"gcc", "gcc-14", "gcc-newest"}, "mas_slot", {848}},
        {{"gcc"}, "xa_is_sibling", {1264, 1265}},
        {{"gcc", "gcc-14", "gcc-newest"}, "scan_tree", {606, 609}},
        {{"gcc", "gcc-14", "gcc-newest"}, "send_tree", {658, 661}},
        {{"gcc-14"}, "send_tree", {639}},
        {{"gcc-14-kasan"}, "mas_node_count_gfp", {1322}},
        {{"gcc-14-kasan"}, "mas_wr_node_walk", {2302}},
        {{"gcc-14"}, "mt_find", {6594}},
        {{"gcc-newest"}, "mas_pop_node", {1174}},
        {{"gcc-14"}, "XXH_INLINE_XXH3_128bits", {5337}},
        // The loop is vectorised, with no store wider than a double's.
        {{"gcc-newest"}, "stbi_write_png_to_mem", {1159}},
        {{"gcc-newest"}, "stbi__clamp", {2383, 2385}},
        {{"gcc-newest"},
         "stbi__idct_block",
         {2475, 2476, 2477, 2478, 2481, 2482, 2483, 2484, 2485, 2486, 2487, 2488}},
        // In the generated error paths: too few events.
        {{"gcc"}, "error-paths-3:work7", {391}},
        {{"gcc"}, "error-paths-5:work2", {131, 137}},
        {{"gcc"}, "error-paths-6:has_flag", {27, 28}},
        {{"gcc"}, "error-paths-7:work9", {366, 367}},
        {{"gcc"}, "error-paths-153:work3", {172, 176}},
        {{"gcc"}, "error-paths-279:work3", {198}},
        // Too many events.
        {{"gcc", "gcc-14"}, "mas_wr_node_walk", {2295}},
        // This is the second line of a test whose first assigns the variable. Optimised code marks
        // the whole test there, and unoptimised code only its end.
        {{"gcc", "gcc-14", "gcc-newest"}, "longest_match", {691}, "cur_match"},
        // The argument is described as a member of a local struct, to which nothing is stored.
        {{"gcc-14"}, "mt_slot", {815, 816}, "mt"},
        // The variable is described as another that is stepped along with it.
        {{"gcc-14-kasan"}, "tr_static_init", {189}, "n"},
        // The store is put off. The function's source is not found, since a macro pastes its name.
        {{"gcc"}, "XXH_INLINE_XXH64_update", {2605}, "state->memsize"},
        // The struct's initial zeros are not stored, and the pointer to it is in no register.
        {{"gcc"}, "stbi__start_write_callbacks", {277, 278}, "s->func"},
        {{"gcc"}, "stbi__start_write_callbacks", {277, 278, 279}, "s->context"},
        // The values are not those of the executions, in their order. The cause is not known.
        {{"gcc-newest"}, "stbiw__jpg_processDU", {1380, 1381}, "i"},
        {{"gcc-newest"}, "ttUSHORT", {1286}, "p"},
    };
    return failures;
}

} // namespace probec::proof
