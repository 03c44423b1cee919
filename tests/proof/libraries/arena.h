/* What the drivers share. All memory comes from one fixed address, so pointers are equal in all
 * builds. */
#ifndef PROBEC_TESTS_ARENA_H
#define PROBEC_TESTS_ARENA_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define OPAQUE __attribute__((__noinline__))

OPAQUE static void* arena_allocate(size_t size) {
    static char* next;
    if (!next)
        next = mmap((void*)(1UL << 44), 1UL << 32, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
    size_t* block = (size_t*)next;
    next += (size + 31) & ~15UL;
    block[1] = size;
    return block + 2;
}

OPAQUE static void* arena_resize(void* old, size_t size) {
    void* block = arena_allocate(size);
    if (old)
        memcpy(block, old, ((size_t*)old)[-1] < size ? ((size_t*)old)[-1] : size);
    return block;
}

OPAQUE static unsigned next_random(void) {
    static unsigned long state = 1;
    state = (state * 6364136223846793005UL) + 1442695040888963407UL;
    return (unsigned)(state >> 33);
}

OPAQUE static void print_digest(const void* bytes, size_t size) {
    unsigned long digest = size;
    for (size_t i = 0; i < size; i++)
        digest = (digest * 31) + ((const unsigned char*)bytes)[i];
    printf("%lx\n", digest);
}

static void run_round(int round);

int main(int count, char** arguments) {
    const long rounds = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    for (int round = 0; round < rounds; round++)
        run_round(round);
    return 0;
}

#endif
