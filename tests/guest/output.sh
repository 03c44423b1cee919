# shellcheck shell=bash
# Stacks, printf, conditions, summaries and recordings.

test_stack_of_an_exited_process_has_inlined_frames_and_lines() {
    start_tracing -m vmlinux -e "${SYS}getpgid" --max-stack 30 -o stacks.rec
    kill -STOP "${tracer:?}"
    "$FIXTURES/workload" nested
    kill -INT "$tracer"
    stop_tracing CONT
    succeeds probec script --json stacks.rec
    local stack='map(select(.comm == "workload"))[0].stack'
    json "$stack | map(select(.file // \"\" | endswith(\"workload.c\")) | [.symbol, .line, .inlined])" \
        "[[\"inlined_caller\",$(line_of workload.c 'innermost call'),true],\
[\"outer_caller\",$(line_of workload.c 'inlined call'),false],[\"main\",$(line_of workload.c 'outer call'),false]]"
    json "$stack | map(select(.symbol | IN(\"do_syscall_64\", \"invoke_syscall\")) | [.kernel, (.file | test(\"^${KERNEL_SOURCE}arch/$(by_processor 'x86/entry/(common|syscall_64)' arm64/kernel/syscall).c$\"))])" \
        '[[true,true]]'
    json "$stack | last.symbol" '"_start"'
    succeeds probec script --folded stacks.rec
    grep -qE '^workload;_start;.*;main;outer_caller;inlined_caller_\[i\];_*getpgid;(entry_SYSCALL_64|el0t_64_sync).*_\[k\] 1$' out
}

test_stack_at_a_programs_entry_and_function_pointers() {
    succeeds probec run -e "exec=$FIXTURES/workload;outer_caller unused" --max-stack 2 -- "$FIXTURES/workload" nested
    equal "$(sed -E 's/^ +(0.000 [^ ]+ )?//; s/\+0x[0-9a-f]+ at .*workload.c(:[0-9]+).*/\1/' out | paste -s -d ' ')" \
        "outer_caller(unused: callback) outer_caller:$(line_of workload.c 'void outer_caller') main:$(line_of workload.c 'outer call')"
    succeeds probec run -m vmlinux -e 'vfs_llseek file->f_op->llseek' -e 'null_lseek' --max-stack 3 --max-events 2 -- \
        "$FIXTURES/workload" poll-and-seek
    prints 'vfs_llseek(llseek: null_lseek)'
    grep -qE "^ +null_lseek\+0x[$(by_processor 04 048c)] at ${KERNEL_SOURCE}drivers/char/mem.c:[0-9]+ \[vmlinux\]$" out
    grep -A 1 'null_lseek+' out | grep -q 'vfs_llseek'
    equal "$(wc -l <out)" 8
}

test_events_are_in_time_order_across_cpus() {
    succeeds probec run --json -e syscalls:sys_enter_getpriority -- "$FIXTURES/workload" flood 4000
    json '[length, (map(.time) | . == sort), (map(.tid) | unique | length)]' '[4000,true,2]'
}

test_printf_begin_interval_end_and_the_summary() {
    trap 'rm /sys/fs/bpf/entries' EXIT
    exits 5 probec run "$FIXTURES/comforts.o" --summary
    diff out - <<TEXT
a\\tb|   xy|  -5|0xff|-3|16|\\x1b|10.0.0.1|<unavailable>
$(printf ' %d' {100..179})
3 ticks
globals:
  base = 100
  ticks = 3
entries:
  [-1] = {mood: BUSY, ready: true, level: -3, name: "a\\tb"}
TEXT
    exits 5 probec run "$ROOT/tests/samples/object-v2.o" -I 20 --json
    json 'map(select(.summary == "globals").rows[1].value) | [first < 3, last]' '[true,3]'
    json 'map(.args.message // empty) | [length, last]' '[4,"3 ticks"]'
}

test_condition_count_and_histogram_work_in_the_kernel() {
    succeeds probec run -m vmlinux -e 'null_lseek orig' --count orig --count "\$comm" --hist offset --count '*file' \
        --if "!(file->f_mode & 2) && (offset >= 0x20 || offset == 1) && file->f_path.dentry->d_name.name == \"null\"" \
        --json -- "$FIXTURES/workload" poll-and-seek
    json '.[0:2] | map(.rows | map([.key, .value]))' '[[[0,41],[1,39]],[["workload",80]]]'
    json '.[3].rows | map([.key.min, .key.max, .value])' '[[1,1,1],[2,3,0],[4,7,0],[8,15,0],[16,31,0],[32,63,32],[64,127,47]]'
    succeeds probec run -m vmlinux -e "do_sched_setscheduler%return" --hist "\$retval" --count 'param->sched_priority@user' \
        --if "\$retval == -EFAULT || 7 / (policy - 1) > 0" -- sh -c "chrt -f 1 true; $FIXTURES/workload bad-pointer"
    prints '  <unavailable>  1 |########################################'
    prints '  -15 .. -8  1 |#'
    says 'left out 1 hit'
}

test_ftrace_gets_the_events_and_standard_output_does_not() {
    : >/sys/kernel/tracing/trace
    succeeds probec run --ftrace -m vmlinux --string-size 6 -e 'do_sched_setscheduler policy param param->sched_priority@user' \
        -e 'syscalls:sys_enter_openat dfd filename:ustring' -- sh -c "$FIXTURES/workload bad-pointer; $FIXTURES/workload open \"\$0\"" $'/\e[2Jlong'
    events
    grep -qF 'do_sched_setscheduler(policy: 2, param: 0x10, sched_priority: <unavailable>)' /sys/kernel/tracing/trace
    grep -qF 'sys_enter_openat(dfd: -100, filename: "/?[2Jl...")' /sys/kernel/tracing/trace
}

test_colour_only_on_a_terminal() {
    local run="probec run -e syscalls:sys_enter_chdir -- sh -c cd"
    succeeds env TERM=xterm /usr/bin/script -qec "$run; NO_COLOR=1 $run" /dev/null
    equal "$(grep -c sys_enter_chdir out) $(grep -c $'\e' out)" '2 1'
}

test_recording_survives_a_failed_start_a_kill_and_a_full_disk() {
    local flood=(-e syscalls:sys_enter_getpriority -- "$FIXTURES/workload" flood)
    echo precious >run.rec
    printf '#!/absent\n' >broken && chmod +x broken
    exits 127 probec run -o run.rec -e syscalls:sys_enter_getpriority -- ./broken
    equal "$(cat run.rec*)" precious

    start_tracing -o run.rec -e syscalls:sys_enter_getpriority
    "$FIXTURES/workload" flood 10
    eventually sh -c 'probec script run.rec 2>/dev/null | wc -l | grep -qx 10'
    stop_tracing KILL || true
    succeeds probec script run.rec
    says 'cut short after 10 events'
    grep -qE '^        workload +[0-9]+ \[00[01]\] +[0-9]+\.[0-9]{6}: syscalls:sys_enter_getpriority: which=0 who=0$' out
    equal "$(cat run.rec.old)" precious

    mkdir small && mount -t tmpfs -o size=16k none small
    trap 'umount small' EXIT
    refuses 'No space left' probec run -o small/run.rec "${flood[@]}" 4000
    succeeds probec script --json small/run.rec
    says 'cut short'
    json 'length > 300 and all(.args == {which: 0, who: 0})' true
}
