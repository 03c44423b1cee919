/* Who sends a signal? The run ends at the first one.
 *
 *     probec run examples/who_kills.c -D SIGNAL=15 --max-stack 20
 */
#include <bpf.h>

#ifndef SIGNAL
#define SIGNAL 9
#endif

SEC("BEGIN")
void begin(void) {
    printf("waiting for signal %d\n", SIGNAL);
}

SEC("signal:signal_generate sig pid comm")
int on_signal(void* ctx, int err, int number) {
    if (number != SIGNAL)
        return 0;
    probec_exit(0);
    return 1;
}
