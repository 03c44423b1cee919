# shellcheck shell=bash
# What a PROBE does when a read fails or a loop is long, and at each kind of point.

test_failed_read_is_never_taken_for_zero() {
    script <<'C'
int stored = 5;
PROBE("takes_mixed") {
    const struct mixed *bad = (void *)8;
    pr_info("%d %d %s %d", m->inner, bad->inner + 1, bad->label, AVAILABLE(bad->inner));
    pr_info("%d", 7 / (m->a - 1));
    if (!bad->ready)
        pr_info("taken for false");
}
PROBE("by_value") { stored = *(int *)-8L; }
C
    trace_calls script.c
    events '99 <unavailable> <unavailable> 0' '<unavailable>'
    says 'cut short 2 hits'
    says 'stored = 5'
}

test_endless_loop_is_cut_short_and_reported() {
    script <<'C'
long turns;
PROBE("takes_mixed") {
    for (struct task_struct *task = current; task; task = task->group_leader)
        turns++;
    pr_info("ended");
}
C
    trace_calls script.c
    events
    says 'cut short 1 hit'
    says 'line 4'
    grep -qE 'turns = [0-9]{3}' err
}

test_probe_at_a_return_a_tracepoint_and_the_start_and_in_a_program() {
    script <<C
PROBE("BEGIN") { printf("begun\n"); }
PROBE("optional=yes;module=vmlinux;absent") { pr_info("%d", nothing); }
PROBE("module=vmlinux;absent|do_sched_setscheduler%return") {
    pr_info("%d for policy %d, priority %d", \$retval, policy, param->sched_priority);
}
PROBE("sched:sched_process_exec") { pr_info("%s is %s: %d", filename, current->comm, pid == current->pid && jiffies); }
PROBE("exec=$FIXTURES/gcc/program;measure") { pr_info("%d %s", n, __func__); }
C
    succeeds probec run script.c -- /usr/bin/chrt -f 42 "$FIXTURES/gcc/program"
    says 'left out, since its point is optional'
    prints begun
    prints '/usr/bin/chrt is chrt: 1'
    prints '0 for policy 1, priority 42'
    prints ' measure'
}

test_stored_probe_object_runs() {
    succeeds probec run "$ROOT/tests/samples/object-v3.o" --duration 0.1
    prints 'sum 45, -EINVAL, 192.0.2.7'
}
