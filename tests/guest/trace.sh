# shellcheck shell=bash
# System calls.

# The lines of `out` without their times and tasks.
calls() { sed -E 's|^.{11}\(.{9,12}\): [^ ]+/[0-9]+ ||' out; }
shows() { grep -qxE -- "$1" <(calls) || fail "no call like: $1"; }

test_trace_agrees_with_strace_on_the_same_run() {
    exits 3 probec trace -- strace -o strace.txt "$FIXTURES/calls"
    jq -nc --rawfile strace strace.txt --rawfile probec out --arg pid "$(sed -n 's/^getpid() *= //p' strace.txt)" \
        -f "$ROOT/tests/guest/strace.jq" >verdict
    mv verdict out
    local least=80
    [ "$(uname -m)" = x86_64 ] || least=74 # without the calls that only x86-64 has
    json ".[0] | [.different_calls >= $least, .same_order, .faults]" '[true,true,[]]'
}

test_trace_gets_the_hard_cases_right() {
    succeeds unshare -pf --mount-proc probec trace -y -o calls.rec -- "$FIXTURES/calls" hard
    succeeds probec script --text calls.rec
    # In the new namespace, the command's number is the next after those of probec's threads.
    local pid
    pid=$(sed -n '1s|.*: calls/\([0-9]\) .*|\1|p' out)
    grep -qE '^     0\.000 \( *[0-9]+\.[0-9]{3} ms\): calls/[0-9] execve\(filename: ".*/calls", argv: \[".*"(...)?, "hard"\], envp: 0x[0-9a-f]+\) = 0$' out
    shows 'accept4\(fd: -1, upeer_sockaddr: NULL, upeer_addrlen: NULL, flags: CLOEXEC\) = -1 EBADF \(Bad file descriptor\)'
    if [ "$(uname -m)" = x86_64 ]; then
        shows "getpid\(\) = $pid \[32-bit\]"
        shows 'access\(filename: "/narrow", mode: W_OK\) = -1 ENOENT .* \[32-bit\]'
    fi
    shows 'openat\(dfd: CWD, filename: "/untouched", flags: RDONLY\) = -1 ENOENT .*'
    shows 'openat\(dfd: CWD, filename: "/a\\nb\\x1b\[31m\\xff", flags: RDONLY\|CLOEXEC\) = -1 ENOENT .*'
    shows 'openat\(dfd: CWD, filename: 0x10, flags: RDONLY\) = -1 EFAULT .*'
    shows 'openat\(.*libc.so.6.*\) = 3</usr/lib/[a-z0-9_]+-linux-gnu/libc.so.6>'
    shows 'write\(fd: 3</memfd:page \(deleted\)>, .*'
    shows 'connect\(fd: 4<socket:\[[0-9]+\]>, uservaddr: \{ .family: INET, port: 9, addr: 127.0.0.1 \}, addrlen: 16\) = -1 ECONNREFUSED \(Connection refused\)'
    shows 'perf_event_open\(attr_uptr: \{type: 77, size: 64, disabled: 1\}, .*'
    shows 'read\(fd: 5<pipe:\[[0-9]+\]>, buf: 0x[0-9a-f]+, count: 99\) \.\.\.'
    shows '\.\.\. \[continued\]: read\(fd: 5<.*>, buf: "woken", count: 99\) = 5'
    shows '(... .continued.: )?execve\(filename: "/bin/true", argv: \["true", "late"\], envp: NULL\) = 0'
    shows '(... .continued.: )?(pause\(|ppoll\(.*)\) = \? ERESTARTNOHAND .*'
    if [[ $(uname -r) = 6.1.* ]]; then
        shows 'syscall_452\(arg1: 0xffffff9c, .*\) = -1 ENOSYS .*'
    else
        shows 'fchmodat2\(dfd: CWD, filename: "/absent", mode: 0600, flags: 0\) = -1 ENOENT .*'
    fi
    succeeds probec script --json calls.rec
    json 'map(select(.probe == "exit_group") | [.pid, .ret, .duration])' "[[$((pid + 1)),null,null],[$pid,null,null]]"
    json 'map(select(.probe == "execve").tid)' "[$pid,$((pid + 2))]"
    json 'map(select(.args.filename == "/a\nb\u001b[31m\\xff") | [.ret, .errno, .args.dfd])' '[[-2,"ENOENT",-100]]'
    json 'map(select(.args.buf == "woken" and .probe == "read").duration > 400000000)[0]' true
}

test_trace_selects_filters_and_sums_up() {
    (while :; do cat /absent || sleep 0.2; done 2>/dev/null) &
    noise=$!
    trap 'kill $noise' EXIT
    exits 3 probec trace --json -e '%network,*link*,!sock*,?etsock*' --failure -s 4 -- "$FIXTURES/calls"
    json 'map(.probe)' '["unlinkat","listen","shutdown","connect","connect","accept4"]'
    succeeds probec trace --json -e '%file' -e nanosleep,read --min-duration 390 -- "$FIXTURES/calls" hard
    json 'map(.probe) - ["execve"] | sort' '["nanosleep","read"]'
    succeeds probec trace --json --summary -e 'lseek,accept4,mkdir*' -- sh -c "$FIXTURES/calls many 5000 >/dev/null; mkdir /tmp; true"
    json '.[0].rows | map([.key[:5], .value.calls, .value.errors]) | sort' '[["lseek",1000,0],["mkdir",1,1]]'
    refuses "did you mean 'openat'" probec trace -e opnat -- true
}

test_trace_of_all_tasks_does_not_feed_on_its_own_output() {
    succeeds bash -c 'probec trace --json -a -e write -- sh -c "echo once >/dev/null; sleep 0.5" | cat | cat'
    json 'map([.comm, .args.buf])' '[["sh","once\n"]]'
    grep -Eq 'leaving out what reads this output, PID [0-9]+, [0-9]+;' err
}

test_trace_with_a_script_and_stacks_in_one_timeline() {
    succeeds probec trace -m vmlinux -e "sched_setscheduler,$(example setscheduler)" --max-stack 3 --max-events 2 -- chrt -f 42 sleep 100
    shows 'sched_setscheduler\(pid: 0, policy: FIFO, param: \{sched_priority: 42\}\) = 0'
    grep -qE '^ +[0-9.]+ \(         \): chrt/[0-9]+ func\(pid: 0, policy: 1, sched_priority: 42\)$' out
    sed -n 2,3p out | tr -d '\n' | grep -q 'libc.so.6.*/chrt'
}

test_trace_runs_an_augmenter_that_was_written_for_perf() {
    exits 3 probec trace -e "umask,unlinkat,mkdir,$FIXTURES/augmenter.o" -- "$FIXTURES/calls"
    diff <(calls | sed 's/0x[0-9a-f]*/ADDRESS/') - <<'TEXT'
umask(mask: 0027) = 0022
mkdir(pathname: ADDRESS, mode: 0751) = 0
unlinkat(dfd: CWD, pathname: "../folder", flag: REMOVEDIR) = -1 ENOTEMPTY (Directory not empty)
TEXT
    succeeds probec run "$FIXTURES/augmenter.o" -- "$FIXTURES/workload" open /absent
    shows 'openat\(dfd: CWD, filename: "/absent", flags: RDONLY\) = -1 ENOENT .*'
}

test_trace_shows_signals_and_what_ioctl_points_at() {
    # shellcheck disable=SC2016 # it is Perl
    succeeds probec trace -- perl -e '$SIG{USR1} = sub {}; kill "USR1", $$; pipe R, W; syswrite W, "four";
        ioctl R, 0x541b, $waiting = ""; syscall $ARGV[0], 0, 0, 0, -1, 0, 8' "$(by_processor 327 286)"
    prints 'signal(sig: USR1, code: 0)'
    prints 'cmd: FIONREAD, arg: [4]) = 0'
    grep -q 'preadv2(.*flags: NOWAIT)' out
}
