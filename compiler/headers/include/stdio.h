/* perf's way to print. printf, from <bpf.h>, needs no context and takes arguments. */
#ifndef PROBEC_STDIO_H
#define PROBEC_STDIO_H

#include <bpf.h>

struct PROBEC_MAP_DEFINITION __bpf_stdout__ SEC("maps") = {BPF_MAP_TYPE_PERF_EVENT_ARRAY,
                                                           sizeof(int), sizeof(__u32), __NR_CPUS__};

/* The handler's context must be named `args`. */
#define puts(literal)                                                                              \
    ({                                                                                             \
        static const char probec_text[] = literal;                                                 \
        perf_event_output(args, &__bpf_stdout__, BPF_F_CURRENT_CPU, probec_text,                   \
                          sizeof probec_text);                                                     \
    })

#endif
