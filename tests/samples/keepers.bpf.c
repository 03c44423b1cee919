/* The source of sites-v2-keepers.o. */
#include <bpf.h>

SEC("module=vmlinux;guarded=drivers/base/core.c:3627 dev")
int guarded(void* ctx) {
    return 1;
}

SEC("module=vmlinux;inlined=find_process_by_pid%return pid")
int inlined(void* ctx) {
    return 1;
}

SEC("module=vmlinux;kept=do_sched_setscheduler:19 pid")
int kept(void* ctx) {
    return 1;
}

SEC("module=vmlinux;notrace=rb_erase node")
int notrace(void* ctx) {
    return 1;
}
