/* stb_truetype: a few letters of a font are measured and drawn. */
#include "arena.h"

#define STBTT_malloc(size, context) arena_allocate(size)
#define STBTT_free(block, context) (void)(block)
#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_truetype.h>

static void run_round(int round) {
    enum { LARGEST_FONT = 1 << 20 };
    unsigned char* bytes = arena_allocate(LARGEST_FONT);
    stbtt_fontinfo* font = arena_allocate(sizeof *font);
    int* sizes = arena_allocate(4 * sizeof *sizes);
    FILE* file = fopen("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf", "rb");
    if (!file || !fread(bytes, 1, LARGEST_FONT, file) || fclose(file) ||
        !stbtt_InitFont(font, bytes, 0))
        abort();
    for (int i = 0; i < 6; i++) {
        const int letter = 33 + (int)(next_random() % 220);
        const float scale = stbtt_ScaleForPixelHeight(font, (float)(10 + (round % 9)));
        const unsigned char* pixels =
            stbtt_GetCodepointBitmap(font, 0, scale, letter, sizes, sizes + 1, NULL, NULL);
        print_digest(pixels, (size_t)sizes[0] * (size_t)sizes[1]);
        stbtt_GetCodepointHMetrics(font, letter, sizes, sizes + 1);
        sizes[2] = stbtt_GetCodepointKernAdvance(font, 'A', letter);
        print_digest(sizes, 3 * sizeof *sizes);
    }
}
