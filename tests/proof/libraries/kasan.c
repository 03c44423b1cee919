// What code that is built with -fsanitize=kernel-address needs to run as a program: shadow memory,
// and functions that report a bad access. The libraries make none.
#include <stdlib.h>
#include <sys/mman.h>

__attribute__((constructor, no_sanitize_address)) static void map_shadow(void) {
    void* const shadow = (void*)(1UL << 45);
    if (mmap(shadow, 1UL << 44, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != shadow)
        abort();
}

#define REPORTS(size, ...)                                                                         \
    void __asan_report_load##size##_noabort(__VA_ARGS__) {                                         \
        abort();                                                                                   \
    }                                                                                              \
    void __asan_report_store##size##_noabort(__VA_ARGS__) {                                        \
        abort();                                                                                   \
    }

REPORTS(1, void* address)
REPORTS(2, void* address)
REPORTS(4, void* address)
REPORTS(8, void* address)
REPORTS(16, void* address)
REPORTS(_n, void* address, long size)

void __asan_handle_no_return(void) {}
