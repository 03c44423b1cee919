/* The names that scripts written for perf expect from <bpf.h>. */
#ifndef PROBEC_PERF_H
#define PROBEC_PERF_H

#ifdef __VMLINUX_H__ /* which has the kernel's own struct bpf_map */
#define PROBEC_MAP_DEFINITION probec_map_definition
#else
#define PROBEC_MAP_DEFINITION bpf_map
#endif

struct PROBEC_MAP_DEFINITION {
    unsigned int type, key_size, value_size, max_entries;
    unsigned int map_flags, inner_map_idx, numa_node;
};

#ifndef PROBEC_WITHOUT_PERF_MACROS

/* The second variable only carries the key's and the value's types into BTF. */
#define bpf_map(map, kind, key_type, value_type, capacity)                                         \
    struct PROBEC_MAP_DEFINITION map SEC("maps") = {BPF_MAP_TYPE_##kind, sizeof(key_type),         \
                                                    sizeof(value_type), (capacity)};               \
    struct ____btf_map_##map {                                                                     \
        __typeof__(key_type) key;                                                                  \
        __typeof__(value_type) value;                                                              \
    } ____btf_map_##map SEC(".maps." #map)

#define pid_map(map, value_type) bpf_map(map, HASH, pid_t, value_type, 64)

#define probe(name, ...) SEC(#name "=" #name " " #__VA_ARGS__) name
#define syscall_enter(call) SEC("syscalls:sys_enter_" #call) syscall_enter_##call
#define syscall_exit(call) SEC("syscalls:sys_exit_" #call) syscall_exit_##call

#define license(terms)                                                                             \
    int _version SEC("version") = LINUX_VERSION_CODE;                                              \
    char _license[] SEC("license") = #terms;

#endif

/* probe_read and probe_read_str accept both kernel and user addresses. */
static int (*const probe_read)(void* to, int size, const void* from) = (void*)BPF_FUNC_probe_read;
static int (*const probe_read_str)(void* to, int size,
                                   const void* from) = (void*)BPF_FUNC_probe_read_str;

static int (*const perf_event_output)(void* context, void* map, unsigned int cpu, const void* data,
                                      unsigned long size) = (void*)BPF_FUNC_perf_event_output;

#endif
