# shellcheck shell=bash
# Whom a run traces, how it ends, and what it needs from the machine.

PRIORITY=(-m vmlinux -e 'func=do_sched_setscheduler param->sched_priority@user')

test_command_is_followed_with_its_descendants_only_and_gives_the_status() {
    (while :; do chrt -f 9 true; echo >noise; sleep 0.1; done) &
    noise=$!
    trap 'kill $noise' EXIT
    # The command waits for a whole turn of the noise.
    exits 7 probec run "${PRIORITY[@]}" -- sh -c '(sh -c "chrt -f 1 true"; : >noise; until [ -s noise ]; do :; done; : >noise; until [ -s noise ]; do :; done); exit 7'
    events 'func(sched_priority: 1)'
    succeeds probec run "${PRIORITY[@]}" -a --max-events 2 -- sleep 200
    events 'func(sched_priority: 9)' 'func(sched_priority: 9)'
}

test_pid_is_followed_with_old_and_new_children_until_it_exits() {
    mkfifo go
    sh -c '(read -r _ <go; chrt -f 2 true); chrt -f 3 true' &
    start_tracing "${PRIORITY[@]}" -p $!
    chrt -f 9 true
    echo >go
    wait "${tracer:?}"
    events 'func(sched_priority: 2)' 'func(sched_priority: 3)'
}

test_ids_are_those_of_the_users_pid_namespace() {
    succeeds unshare -pf --mount-proc probec run --json "${PRIORITY[@]}" -- \
        sh -c "echo \$\$ >pid; unshare -pf chrt -f 4 true; exec chrt -f 5 true"
    json 'map(.pid)' "[$(($(cat pid) + 2)),$(cat pid)]"
}

test_ctrl_c_drains_and_exits_cleanly() {
    start_tracing "${PRIORITY[@]}"
    kill -STOP "${tracer:?}"
    chrt -f 6 true
    kill -INT "$tracer"
    stop_tracing CONT
    events 'func(sched_priority: 6)'
}

test_duration_ends_the_run_and_probec_does_not_trace_itself() {
    succeeds probec run --json -e 'ksys_write fd' --duration 0.5 -a -- sh -c 'echo >/dev/null; exec sleep 200'
    json 'map(.comm) | unique' '["sh"]'
}

test_closed_pipe_and_full_disk_end_the_run() {
    succeeds bash -c 'probec run -m vmlinux -e ksys_write -- sh -c "while :; do echo >/dev/null; done" | head -n 1'
    refuses 'No space left' sh -c 'probec run -e ksys_write -- sh -c "echo >/dev/null" >/dev/full'
}

test_interrupts_are_marked_and_tasks_are_not() {
    succeeds probec run -e update_process_times --max-events 1
    events 'update_process_times() [interrupt]'
    succeeds probec run --json -m vmlinux -e hrtimer_run_queues --max-events 20
    json 'map(.interrupt) | unique' '[true]'
    # A packet to this machine is sent by the task, and received in a soft interrupt.
    succeeds probec run -m vmlinux -e udp_sendmsg -e udp_rcv -- bash -c 'echo >/dev/udp/127.0.0.1/9'
    events 'udp_sendmsg()' 'udp_rcv() [interrupt]'
    # Past the entry, a probe is a breakpoint, which the kernel counts as an interrupt.
    succeeds probec run -e 'do_sched_setscheduler:6 policy' -m vmlinux -- chrt -f 1 true
    ignore_clangs_doubts
    events 'do_sched_setscheduler(policy: 1)'
}

test_no_privilege_no_kprobes_and_no_such_command() {
    cp "$BUILD/probec" .
    refuses "needs root's privileges" setpriv --reuid=65534 ./probec run -e vfs_read
    refuses 'no kprobes' unshare --mount sh -c 'mount -t tmpfs none /sys/bus/event_source/devices; probec run -e vfs_read'
    refuses "no command 'no-such-command'" probec run -e vfs_read -- no-such-command
    refuses 'no process 999999' probec run -e vfs_read -p 999999
}

test_low_limits_are_raised_but_not_for_the_command() {
    succeeds bash -c "ulimit -l 0 && ulimit -Sn 12 && probec run -e ksys_write -- sh -c 'ulimit -l >limit'"
    events 'ksys_write()'
    equal "$(cat limit)" 0
}

test_hidden_kernel_addresses_still_allow_a_probe() {
    sysctl -q kernel.kptr_restrict=2
    trap 'sysctl -q kernel.kptr_restrict=0' EXIT
    succeeds probec run "${PRIORITY[@]}" -- chrt -f 3 true
    events 'func(sched_priority: 3)'
    refuses kptr_restrict probec run -e 'ksys_write overflowuid' -- true
}

test_debug_info_of_another_build_is_refused() {
    refuses 'is from another build than the running kernel' probec run -k "$OTHER_KERNEL" -e vfs_read -- true
}

test_time_namespace_does_not_shift_a_recordings_clock() {
    succeeds unshare -T --monotonic 90000 -f probec run -o run.rec -e syscalls:sys_enter_chdir -- sh -c cd
    succeeds sh -c 'probec script --header --json run.rec; probec script --json run.rec'
    json '.[1].time - .[0].time | . > 0 and . < 9e12' true
}
