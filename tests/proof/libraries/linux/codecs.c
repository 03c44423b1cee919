/* Linux's zlib, LZ4 and LZO, built with the headers of its tools. Each packs and unpacks a text. */
#include "../arena.h"

#define CONFIG_HAVE_EFFICIENT_UNALIGNED_ACCESS 1
#define CONFIG_X86_64 1
#define MODULE_AUTHOR(text)
#define MODULE_DESCRIPTION(text)
#define MODULE_LICENSE(text)

#include <linux/bitops.h>
#include <linux/export.h>
#include <linux/kernel.h>
#undef __BIG_ENDIAN /* the C library defines both, and Linux only its own */

#include <lib/bitrev.c>
#include <lib/lz4/lz4_compress.c>
#include <lib/lz4/lz4_decompress.c>
#include <lib/lzo/lzo1x_compress.c>
#include <lib/lzo/lzo1x_decompress_safe.c>
#include <lib/zlib_deflate/deflate.c>
#include <lib/zlib_deflate/deftree.c>

enum { SIZE = 600, ROOM = 4 * SIZE };

OPAQUE static unsigned char* make_text(void) {
    unsigned char* text = arena_allocate(ROOM);
    for (unsigned at = 0; at < SIZE;) {
        const unsigned distance = 1 + (next_random() % 50);
        const int repeats = at > distance && next_random() % 2;
        for (unsigned left = 1 + (next_random() % 20); left > 0; left--, at++)
            text[at] = repeats ? text[at - distance] : 'a' + (next_random() % 12);
    }
    return text;
}

static void run_round(int round) {
    const unsigned char* text = make_text();
    unsigned char* packed = arena_allocate(ROOM);
    unsigned char* unpacked = arena_allocate(ROOM);
    size_t* sizes = arena_allocate(2 * sizeof *sizes);

    sizes[0] = LZ4_compress_default(text, packed, SIZE, ROOM, arena_allocate(LZ4_MEM_COMPRESS));
    print_digest(unpacked, LZ4_decompress_safe(packed, unpacked, (int)sizes[0], ROOM));

    sizes[0] = sizes[1] = ROOM;
    lzo1x_1_compress(text, SIZE, packed, &sizes[0], arena_allocate(LZO1X_1_MEM_COMPRESS));
    lzo1x_decompress_safe(packed, sizes[0], unpacked, &sizes[1]);
    print_digest(unpacked, sizes[1]);

    z_stream* stream = arena_allocate(sizeof *stream);
    *stream = (z_stream){.next_in = text,
                         .avail_in = SIZE,
                         .next_out = packed,
                         .avail_out = ROOM,
                         .workspace = arena_allocate(zlib_deflate_workspacesize(10, 2))};
    zlib_deflateInit2(stream, round % 2 ? 1 : 6, Z_DEFLATED, 10, 2, Z_DEFAULT_STRATEGY);
    zlib_deflate(stream, Z_FINISH);
    print_digest(packed, stream->total_out);
}
