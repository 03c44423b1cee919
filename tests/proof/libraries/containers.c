/* stb_ds, stb_sprintf and stb_c_lexer: formatted text is split into tokens, which are counted. */
#include "arena.h"

#define STBDS_REALLOC(context, block, size) arena_resize(block, size)
#define STBDS_FREE(context, block) (void)(block)
#define STB_DS_IMPLEMENTATION
#define STB_SPRINTF_IMPLEMENTATION
#define STB_C_LEXER_IMPLEMENTATION
#include <stb/stb_c_lexer.h>
#include <stb/stb_ds.h>
#include <stb/stb_sprintf.h>

struct count {
    char* key;
    long value;
};

static void run_round(int round) {
    enum { SIZE = 1 << 14 };
    char* text = arena_allocate(SIZE);
    stb_lexer* lexer = arena_allocate(sizeof *lexer);
    struct count* counts = NULL;
    /* The path through the formatter depends on its strings' alignment and on the bytes after. */
    char* format = strcpy(arena_allocate(64), "name%u += %#x * %.2f; /* %5d */ \"a\\n%s\"\n");
    char* letter = strcpy(arena_allocate(8), "b");
    int size = 0;
    for (int i = 0; i < 60; i++)
        size += stbsp_snprintf(text + size, SIZE - size, format, next_random() % 40, next_random(),
                               i / 8.0, round, i % 2 ? letter : letter + 1);
    stb_c_lexer_init(lexer, text, text + size, arena_allocate(SIZE), SIZE);
    sh_new_arena(counts);
    while (stb_c_lexer_get_token(lexer)) {
        const long seen = lexer->token == CLEX_id ? shget(counts, lexer->string) : -1;
        if (seen > 1)
            (void)shdel(counts, lexer->string);
        else if (seen >= 0)
            shput(counts, lexer->string, seen + 1);
    }
    printf("%d %td\n", size, shlen(counts));
}
