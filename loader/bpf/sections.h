/* The addresses of modules' sections, noted as each module loads and before its init code runs. */
#ifndef PROBEC_LOADER_SECTIONS_H
#define PROBEC_LOADER_SECTIONS_H

#include "common/model/section_id.h"
#include "loader/bpf/common.h"

/* The loader adds the IDs that programs need, each with the address 0. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __type(key, __u64);
    __type(value, __u64);
} probec_sections SEC(".maps");

/* Walks the attributes behind /sys/module/NAME/sections, each of which begins with its name. */
static __always_inline void note_sections(__u64 module) {
    enum { MOST_SECTIONS = 1024 };
    struct probec_section_names names = {};
    char* section_name = (char*)names.words + PROBEC_MODULE_NAME_BYTES;
    bpf_probe_read_kernel_str(names.words, PROBEC_MODULE_NAME_BYTES,
                              (const void*)(module + config.module_name_at));
    const __u64 attributes =
        read_word(read_word(module + config.module_sections_at) + config.section_list_at);
#pragma clang loop unroll(disable)
    for (__u64 i = 0; i < MOST_SECTIONS; i++) {
        const __u64 attribute = read_word(attributes + (i * sizeof attribute));
        if (!attribute)
            return;
        __builtin_memset(section_name, 0, PROBEC_SECTION_NAME_BYTES);
        bpf_probe_read_kernel_str(section_name, PROBEC_SECTION_NAME_BYTES,
                                  (const void*)read_word(attribute));
        const __u64 id = probec_section_id(names.words);
        const __u64 address = read_word(attribute + config.section_address_at);
        bpf_map_update_elem(&probec_sections, &id, &address, BPF_EXIST);
    }
}

ROUTINE long probec_section(__u64* address, __u64 id) {
    const long result =
        bpf_probe_read_kernel(address, sizeof *address, bpf_map_lookup_elem(&probec_sections, &id));
    return result | ~(long)*address; /* a kernel address has its top bit set */
}

#endif
