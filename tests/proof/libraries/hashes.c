/* xxHash: its three hashes of inputs of many lengths, in one piece and as a stream. */
#include "arena.h"

#define XXH_VECTOR 0
#define XXH_NO_INLINE_HINTS 1
#define XXH_INLINE_ALL
#include <xxhash.h>

static void run_round(int round) {
    enum { SIZE = 700 };
    unsigned char* bytes = arena_allocate(SIZE);
    XXH64_state_t* state = arena_allocate(sizeof *state);
    for (int i = 0; i < SIZE; i++)
        bytes[i] = (unsigned char)next_random();
    XXH64_reset(state, (unsigned)round);
    for (size_t size = (size_t)round % 3; size < SIZE; size = (size * 2) + 1) {
        XXH64_update(state, bytes, size);
        const XXH64_hash_t hashes[] = {XXH32(bytes, size, next_random()), XXH64_digest(state),
                                       XXH3_64bits(bytes, size), XXH3_128bits(bytes, size).high64};
        print_digest(hashes, sizeof hashes);
    }
}
