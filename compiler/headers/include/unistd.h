#ifndef PROBEC_UNISTD_H
#define PROBEC_UNISTD_H

#include <bpf.h>

/* As in perf, this is the thread's ID. */
static __always_inline pid_t getpid(void) {
    return (pid_t)bpf_get_current_pid_tgid();
}

#endif
