/* Who asks for a real-time priority?
 *
 *   probec run examples/setscheduler.c -- chrt -f 42 true
 */
#include <bpf.h>

SEC("func=do_sched_setscheduler pid policy param->sched_priority@user")
int on_setscheduler(void* ctx, int err, int pid, int policy, int priority) {
    return !err && priority > 0; /* non-zero: record this event */
}
