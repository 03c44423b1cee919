# shellcheck shell=bash
# A busy machine: nothing is lost unreported, and nobody else is disturbed.

test_a_million_hits_from_both_cpus_are_printed_or_reported_as_lost() {
    succeeds probec run --json -e "${SYS}getpriority" --buffer-size 16 -- "$FIXTURES/workload" flood 1000000
    echo "$(wc -l <out) printed, $(counted_by lost) lost"
    equal $(($(wc -l <out) + $(counted_by lost))) 1000000
    says 'the buffer was full'
    prints '"cpu":0'
    prints '"cpu":1'
}

test_output_to_a_perf_buffer_that_is_lost_at_the_very_end_is_reported() {
    printf '#include <stdio.h>\nSEC("syscalls:sys_enter_getpriority") int f(void *args) { puts("text"); return 0; }\n' >script.c
    start_tracing script.c --buffer-size 4
    kill -STOP "${tracer:?}"
    "$FIXTURES/workload" flood 40000
    kill -INT "$tracer"
    stop_tracing CONT
    equal $(($(wc -l <out) + $(counted_by lost))) 40000
    says lost
}

test_hits_that_the_kernel_skips_are_reported_where_it_counts_them() {
    # Recording a hit calls this function, so the kernel skips a probe there once for each, at least.
    # It counts for the program if a tracepoint's was running, and for the kprobe if another's was.
    local outer inner=copy_from_kernel_nofault_allowed+9
    has_option X86_KERNEL_IBT || inner=copy_from_kernel_nofault_allowed+5
    [ "$(uname -m)" = x86_64 ] || inner=copy_from_kernel_nofault_allowed
    for outer in syscalls:sys_enter_getpriority "${SYS}getpriority"; do
        succeeds probec run -m vmlinux -e "$outer" -e $inner -- "$FIXTURES/workload" flood 500
        equal "$(grep -c getpriority out)" 500
        case $(uname -r) in
            6.1.*) never_says 'kernel skipped' ;;
            *) (($(counted_by 'kernel skipped') >= 500)) ;;
        esac
    done
}

test_cpu_that_goes_offline_and_returns_is_traced_again() {
    local online=/sys/devices/system/cpu/cpu1/online
    printf '#include <stdio.h>\nSEC("f=%sgetpgid") int f(void *args) { puts("text"); return 1; }\n' "$SYS" >script.c
    taskset -p 2 $BASHPID
    start_tracing script.c --json
    trap 'echo 1 >/sys/devices/system/cpu/cpu1/online; kill -9 "$tracer" 2>/dev/null || true' EXIT
    echo 0 >$online
    "$FIXTURES/workload" nested
    echo 1 >$online
    eventually sends_from_cpu_1
    stop_tracing
    json 'map(select(.comm == "workload" and .cpu == 0) | .probe) | sort' '["__bpf_stdout__","f"]'
    says 'CPU 1 came online'
}

sends_from_cpu_1() {
    taskset -c 1 "$FIXTURES/workload" nested
    jq -se 'any(.cpu == 1 and .probe == "__bpf_stdout__")' out
}

test_two_runs_leave_each_other_and_kprobe_events_alone() {
    local tracing=/sys/kernel/tracing events=(-m vmlinux -e 'do_sched_setscheduler policy' -e syscalls:sys_enter_sched_setscheduler)
    echo 'p:theirs/own do_sched_setscheduler' >$tracing/kprobe_events
    trap 'echo 0 >/sys/kernel/tracing/events/theirs/enable; : >/sys/kernel/tracing/kprobe_events' EXIT
    echo 1 >$tracing/events/theirs/enable
    : >$tracing/trace
    succeeds probec run --json "${events[@]}" -- sh -c 'probec run --json "$@" -- chrt -f 1 true >inner; chrt -r 1 true' sh "${events[@]}"
    json 'map(.args.policy)' '[1,1,2,2]'
    equal "$(jq -cs 'map(.args.policy)' inner)" '[1,1]'
    equal "$(grep -c ' own: ' $tracing/trace) $(cat $tracing/kprobe_events)" '2 p:theirs/own do_sched_setscheduler'
}

test_tracing_every_write_does_not_feed_on_the_pipeline_that_reads_it() {
    succeeds bash -c "probec run --json -e 'ksys_write fd' -a -- sh -c 'echo >/dev/null; sleep 2' | cat | cat"
    json 'map(.comm)' '["sh"]'
    says 'leaving out what reads this output'
}
