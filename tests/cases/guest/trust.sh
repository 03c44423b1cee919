# shellcheck shell=bash
# A busy or failing machine: nothing is lost unreported, and nothing is left behind.

counted_by() { sed -n "s/.*$1 \([0-9]*\) .*/\1/p" err | grep . || echo 0; }

nothing_is_left() {
    kernel_is_clean && ! bpftool map show | grep -e 'name probec' -e 'name calls' && ! pgrep probec &&
        [ ! -e /sys/fs/bpf/doomed ]
}

# A run that has a map, a pin, a probe and a command, with strace's `-e inject=$1`. Gives no failure.
injected() {
    [ -e resolved.o ] || probec compile --resolve "$FIXTURES/by_hand.o" -o resolved.o
    status=0
    timeout 100 strace -o calls -e "trace=${1%%:*}" -e "inject=$1" \
        probec run resolved.o --pin /sys/fs/bpf/doomed --buffer-size 64 -- "$FIXTURES/workload" poll-and-seek >out 2>err || status=$?
}

# It did all its work, or said what went wrong and what to do.
worked_or_explained() {
    if [ "$status" = 0 ]; then
        equal "$1: $(wc -l <out)" "$1: 56"
        rm -r /sys/fs/bpf/doomed
    else
        equal "$1: $status $(grep -c '^probec: error: ' err) $(ls /sys/fs/bpf/doomed 2>/dev/null)" "$1: 1 1 "
        says 'note: '
    fi
}

test_a_million_hits_from_both_cpus_are_printed_or_reported_as_lost() {
    succeeds probec run --json -e __x64_sys_getpriority --buffer-size 16 -- "$FIXTURES/workload" flood 1000000
    echo "$(wc -l <out) printed, $(counted_by lost) lost"
    equal $(($(wc -l <out) + $(counted_by lost))) 1000000
    says 'the buffer was full'
    grep -q '"cpu":0' out && grep -q '"cpu":1' out
}

test_output_to_a_perf_buffer_that_is_lost_at_the_very_end_is_reported() {
    printf '#include <stdio.h>\nSEC("syscalls:sys_enter_getpriority") int f(void *c) { puts("text"); return 0; }\n' >script.c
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
    succeeds probec run -m vmlinux -e __x64_sys_getpriority -e 'inner=copy_from_kernel_nofault_allowed+5' -- "$FIXTURES/workload" flood 500
    equal "$(grep -c getpriority out) $(grep -c inner out)" '500 0'
    case $(uname -r) in
        6.1.*) never_says 'kernel skipped' ;;
        *) (($(counted_by 'kernel skipped') >= 500)) ;;
    esac
}

test_a_failure_of_any_call_is_explained_and_leaves_nothing() {
    local call count
    injected bpf:error=ENOMEM:when=9999
    worked_or_explained none
    count=$(grep -c '^bpf' calls)
    # Each kernel takes every second one, which halves the time.
    for ((call = $(uname -r | cut -d. -f2) % 2 + 1; call <= count; call += 2)); do
        injected "bpf:error=ENOMEM:when=$call"
        worked_or_explained "bpf call $call"
    done
    for call in perf_event_open:error=EMFILE epoll_create1:error=EMFILE signalfd4:error=ENOMEM mkdir:error=ENOSPC \
        pipe2:error=ENFILE clone:error=EAGAIN; do
        injected "$call"
        worked_or_explained "$call"
        equal "$status" 1
    done
    eventually nothing_is_left
}

test_a_kill_or_ctrl_c_at_any_stage_leaves_nothing() {
    local stage signal
    for signal in KILL INT; do
        for stage in capget bpf:when=12 perf_event_open; do
            injected "$stage:signal=$signal"
            equal "$stage $status" "$stage $((128 + $(kill -l $signal)))"
            [ ! -e /sys/fs/bpf/doomed ]
        done
        # While the command runs, and while the probes are removed. By then the pins are meant to stay.
        for stage in ppoll wait4; do
            injected "$stage:signal=$signal"
            rm -r /sys/fs/bpf/doomed
        done
        # While compiling, and while searching the debug info.
        for stage in sigaltstack madvise; do
            exits $((128 + $(kill -l $signal))) strace -o calls -e "trace=$stage" -e "inject=$stage:signal=$signal" \
                probec run "$EXAMPLE" -- touch started
        done
    done
    [ ! -e started ]
    eventually nothing_is_left
    eventually is_gone workload
}

is_gone() { ! pgrep "$1"; }

test_ctrl_c_while_attaching_many_sites_leaves_them_to_the_background() {
    exits 130 strace -o calls -e trace=perf_event_open -e inject=perf_event_open:signal=INT:when=45 \
        probec run -m vmlinux -e 'list_move_tail' -- touch started
    says 'removing 45 probes in the background'
    says 'stopped before tracing began'
    [ ! -e started ]
    eventually nothing_is_left
}

test_descriptors_are_raised_if_they_can_be_and_else_explained() {
    local limit without=(setpriv --bounding-set -sys_resource --inh-caps -sys_resource)
    probec compile --resolve "$FIXTURES/by_hand.o" -o resolved.o
    for limit in 4 6 10 16 22 26 28 30 32 34 64; do
        status=0
        prlimit --nofile=$limit "${without[@]}" probec run resolved.o --pin /sys/fs/bpf/doomed -- \
            "$FIXTURES/workload" poll-and-seek >out 2>err || status=$?
        worked_or_explained "$limit descriptors"
        [ "$status" = 0 ] || says ulimit
    done
    equal "$status" 0
    succeeds prlimit --nofile=8 probec run -m vmlinux -e 'list_move_tail' -- true
    eventually nothing_is_left
}

test_reader_that_has_gone_or_stalls_does_not_hold_the_run() {
    succeeds bash -c 'probec run -e syscalls:sys_enter_reboot | true'
    says 'no longer being read'
    mkfifo stalled
    exec 7<>stalled
    probec run -e syscalls:sys_enter_getpriority >stalled 2>err &
    tracer=$!
    eventually is_tracing
    "$FIXTURES/workload" flood 5000
    kill -INT "$tracer"
    eventually grep -q 'Ctrl-C again' err
    stop_tracing
    says 'the rest of the events are dropped'
}

test_hang_up_ends_a_run_unless_it_is_under_nohup() {
    succeeds probec run -e syscalls:sys_enter_chdir -- sh -c "kill -HUP \$PPID; exec sleep 300"
    succeeds nohup probec run -e syscalls:sys_enter_chdir -- sh -c "kill -HUP \$PPID; sleep 1; cd"
    equal "$(wc -l <out)" 1
}

test_cpu_that_goes_offline_and_returns_is_traced_again() {
    local online=/sys/devices/system/cpu/cpu1/online
    printf '#include <stdio.h>\nSEC("f=__x64_sys_getpgid") int f(void *c) { puts("text"); return 1; }\n' >script.c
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
