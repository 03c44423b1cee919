/* stb_image_write and stb_image: a picture is encoded in five formats, and each is decoded. */
#include "arena.h"

#define STBI_MALLOC arena_allocate
#define STBI_REALLOC arena_resize
#define STBI_FREE(block) (void)(block)
#define STBIW_MALLOC arena_allocate
#define STBIW_REALLOC arena_resize
#define STBIW_FREE(block) (void)(block)
#define STBI_NO_SIMD
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

struct file {
    int size;
    unsigned char bytes[1 << 16];
};

static void append(void* context, void* bytes, int size) {
    struct file* file = context;
    memcpy(file->bytes + file->size, bytes, (size_t)size);
    file->size += size;
}

static void decode(struct file* file, int channels) {
    int* sizes = arena_allocate(3 * sizeof *sizes);
    const unsigned char* pixels =
        stbi_load_from_memory(file->bytes, file->size, sizes, sizes + 1, sizes + 2, channels);
    print_digest(pixels, (size_t)sizes[0] * (size_t)sizes[1] * (size_t)channels);
    file->size = 0;
}

static void run_round(int round) {
    const int width = 9 + (round % 7);
    const int height = 8 + (round % 5);
    const int channels = 3 + (round % 2);
    unsigned char* pixels = arena_allocate(1024);
    float* levels = arena_allocate(1024 * sizeof *levels);
    for (int i = 0; i < 1024; i++) {
        pixels[i] = (unsigned char)(i % 29 < 12 ? next_random() : (unsigned)i / 16);
        levels[i] = (float)pixels[i] / 64;
    }
    struct file* file = arena_allocate(sizeof *file);
    stbi_write_png_to_func(append, file, width, height, channels, pixels, 0);
    decode(file, 1 + (round % 4));
    stbi_write_jpg_to_func(append, file, width, height, channels, pixels, 95 - (round % 3 * 20));
    decode(file, 3);
    stbi_write_bmp_to_func(append, file, width, height, channels, pixels);
    decode(file, 2);
    stbi_write_tga_to_func(append, file, width, height, channels, pixels);
    decode(file, 4);
    stbi_write_hdr_to_func(append, file, width, height, channels, levels);
    decode(file, 3);
}
