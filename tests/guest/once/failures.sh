# shellcheck shell=bash
# A run that fails or is stopped explains itself, and leaves nothing behind.

nothing_is_left() {
    local maps
    maps=$(bpftool map show) || fail 'cannot list the maps'
    kernel_is_clean && [[ $maps != *'name probec'* && $maps != *'name calls'* ]] && is_gone probec &&
        [ ! -e /sys/fs/bpf/doomed ]
}

# A run that has a map, a pin, a probe and a command, with strace's `-e inject=$1` and the mechanism $2.
# Gives no failure.
injected() {
    [ -e resolved.o ] || probec compile --resolve "$FIXTURES/by_hand.o" -o resolved.o
    status=0
    timeout 100 strace -o calls -e "trace=${1%%:*}" -e "inject=$1" \
        probec run resolved.o --mechanism "${2:-kprobe}" --pin /sys/fs/bpf/doomed --buffer-size 64 -- \
        "$FIXTURES/workload" poll-and-seek >out 2>err || status=$?
}

# It did all its work, or said what went wrong and what to do.
worked_or_explained() {
    if [ "$status" = 0 ]; then
        equal "$1: $(wc -l <out)" "$1: 56"
        rm -r /sys/fs/bpf/doomed
    else
        equal "$1: $status" "$1: 1"
        [ ! -s out ] || rm -r /sys/fs/bpf/doomed # pins are meant to outlast a run that began
        [ ! -e /sys/fs/bpf/doomed ]
        says 'probec: error: '
        says 'note: '
    fi
}

test_a_failure_of_any_call_is_explained_and_leaves_nothing() {
    local call kinds
    injected bpf:error=ENOMEM:when=9999
    worked_or_explained none
    # The first call of each kind, and of each type of map and program.
    kinds=$(awk -F '[ ,]+' '/^bpf/ { count++ } /^bpf/ && !seen[$1, $2 ~ /_type=/ ? $2 : ""]++ { print count }' calls)
    (($(wc -w <<<"$kinds") > 10))
    for call in $kinds; do
        injected "bpf:error=ENOMEM:when=$call"
        worked_or_explained "bpf call $call"
    done
    # The last attachment is a trampoline's, which has a kprobe to fall back on.
    injected bpf:error=ENOMEM:when=9999 trampoline
    worked_or_explained trampoline
    call=$(awk '/^bpf/ { count++ } /^bpf.BPF_LINK_CREATE/ { last = count } END { print last }' calls)
    injected "bpf:error=ENOMEM:when=$call" trampoline
    worked_or_explained "a trampoline's link"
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
        # While compiling, and while searching the debug info, which probec does itself only without the cache.
        for stage in sigaltstack=--json madvise=--no-cache; do
            exits $((128 + $(kill -l $signal))) strace -o calls -e "trace=${stage%=*}" -e "inject=${stage%=*}:signal=$signal" \
                probec run "${stage#*=}" "$EXAMPLE" -- touch started
        done
    done
    [ ! -e started ]
    eventually nothing_is_left
    eventually is_gone workload
}

test_ctrl_c_while_attaching_many_sites_leaves_them_to_the_background() {
    exits 130 strace -o calls -e trace=perf_event_open -e inject=perf_event_open:signal=INT:when=45 \
        probec run -m vmlinux -e 'list_move_tail' -- touch started
    says 'removing 47 probes in the background' # with the two that follow the command
    says 'stopped before tracing began'
    [ ! -e started ]
    eventually nothing_is_left
}

test_descriptors_are_raised_if_they_can_be_and_else_explained() {
    local limit without=(setpriv --bounding-set -sys_resource --inh-caps -sys_resource)
    probec compile --resolve "$FIXTURES/by_hand.o" -o resolved.o
    for limit in 4 12 22 26 30 64; do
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
