/* How busy is the CPU on which each task is made? The run queue is private to the scheduler. */
#include <bpf.h>

PROBE("wake_up_new_task") {
    pr_info("%s/%d starts with %u running on CPU %d\n", p->comm, p->pid,
            this_cpu_ptr(&runqueues)->nr_running, smp_processor_id());
}
