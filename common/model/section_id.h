/* The ID of a module's section in Op::Section. Both BPF C and C++ include this. */
#ifndef PROBEC_MODEL_SECTION_ID_H
#define PROBEC_MODEL_SECTION_ID_H

#include <linux/types.h>

enum {
    PROBEC_MODULE_NAME_BYTES = 56,
    PROBEC_SECTION_NAME_BYTES = 64,
    PROBEC_SECTION_WORDS = (PROBEC_MODULE_NAME_BYTES + PROBEC_SECTION_NAME_BYTES) / 8,
};

/* The module's name and then the section's, each padded with zeros. */
struct probec_section_names {
    __u64 words[PROBEC_SECTION_WORDS];
};

static inline __attribute__((always_inline)) __u64 probec_section_id(const __u64* words) {
    __u64 id = 0;
    for (int i = 0; i < PROBEC_SECTION_WORDS; i++) {
        id = (id ^ words[i]) * 0x9e3779b97f4a7c15;
        id ^= id >> 32;
    }
    return id;
}

#endif
