# shellcheck shell=bash
# Scripts that were written for perf.

test_perfs_own_counts_from_an_old_object_with_pinned_maps() {
    mkdir /sys/fs/bpf/kept
    trap 'rm -r /sys/fs/bpf/kept' EXIT
    succeeds probec run "$FIXTURES/by_hand-old.o" --pin /sys/fs/bpf/kept -- "$FIXTURES/workload" poll-and-seek
    equal "$(grep -c ' func()$' out)" 56
    equal "$(bpftool -j map dump pinned /sys/fs/bpf/kept/calls | jq -r '.[0].value[0]')" 0x6f
    # The second run finds the count odd.
    succeeds probec run -e "$FIXTURES/by_hand.o" --pin /sys/fs/bpf/kept -- "$FIXTURES/workload" poll-and-seek
    equal "$(wc -l <out)" 55
    refuses 'there is no map' probec run "$FIXTURES/by_hand.o/map:absent.value=1/" --pin /sys/fs/bpf/new -- true
    [ ! -e /sys/fs/bpf/new ]
}

test_perfs_own_count_for_a_prologue_from_source() {
    cat >seek.c <<'C'
#include <uapi/linux/fs.h>
#define SEC(name) __attribute__((section(name), used))
SEC("func=null_lseek file->f_mode offset orig")
int handler(void *ctx, int err, unsigned long mode, unsigned long offset, unsigned long whence) {
    return !err && !((fmode_t)mode & 2) && offset % 2 == 0 && whence != SEEK_CUR;
}
char terms[] SEC("license") = "GPL";
int kernel SEC("version") = LINUX_VERSION_CODE;
C
    succeeds probec run --json -m vmlinux -e seek.c -- "$FIXTURES/workload" poll-and-seek
    json 'map(.args.offset) == [range(0; 111; 4)]' true
    json length 28
}

test_perfs_headers_terms_and_output_channels() {
    local terms='map:settings.value[0,2...3]=-2,map:channel.event=names,map:clocks.event[all]=cpu-clock'
    succeeds probec run -m vmlinux -e bpf-output/no-inherit,name=names/ -e "$FIXTURES/bundled.o/$terms/" -- \
        unshare -u sh -c 'hostname seven77; chrt -f 1 true; chrt -r 1 true'
    events '__bpf_stdout__(sixteen letters)' 'names(seven77)' '__bpf_stdout__(the clock runs)' \
        'syscalls:sys_exit_sethostname(ret: 0)' 'do_sched_setscheduler(policy: 2)'
    grep -qE 'hostname/[0-9]+ names' out
    says '[3] = -2'
    says '[7] = true'
}

test_filtered_pids_reach_the_scripts_map_and_are_not_traced() {
    mkfifo go
    unshare -u sh -c 'read -r _ <go; exec hostname hidden' &
    local hidden=$!
    start_tracing -m vmlinux "$FIXTURES/bundled.o" --filter-pids "$hidden"
    equal "$(bpftool -j map dump name pids_filtered | jq -r '.[].key | reverse | map(.[2:]) | add')" \
        "$(printf %08x "$hidden")"
    echo >go
    wait "$hidden"
    unshare -u hostname shown
    stop_tracing
    events '__bpf_stdout__(sixteen letters)' 'channel(shown)' 'syscalls:sys_exit_sethostname(ret: 0)'
}

test_libbpfs_sections_tail_calls_and_specs_in_one_file() {
    (while :; do chrt -f 9 true; sleep 0.3; done) &
    noise=$!
    trap 'kill $noise' EXIT
    succeeds probec run --json "$FIXTURES/sections.o" -- unshare -u sh -c 'hostname abc; hostname abcd; exec chrt -r 7 true'
    json 'map(.args.message // .probe | rtrimstr("\n") | select(test("raw_tp (un|sh|host)") | not))' \
        '["tail call with 3","tail call with 4","syscalls:sys_enter_sethostname","raw_tp chrt","tp 2","spec","kprobe 7","fentry chrt","kretprobe 0","raw_tp true"]'
}

test_tracepoints_have_their_fields_by_type() {
    succeeds probec run -e 'sched:sched_process_exe?' -e 'syscalls:sys_enter_kill' \
        -e 'syscalls:sys_enter_chdir filename:ustring' -- /bin/sh -c 'echo $$ >pid; cd /tmp; kill -0 -1'
    events "sched:sched_process_exec(filename: \"/bin/sh\", pid: $(cat pid), old_pid: $(cat pid))" \
        'syscalls:sys_enter_chdir(filename: "/tmp")' 'syscalls:sys_enter_kill(pid: -1, sig: 0)'
    refuses "did you mean 'sched:sched_switch'" unshare --mount sh -c \
        'umount /sys/kernel/tracing /sys/kernel/debug -l && probec run -e sched:sched_swich'
}

test_system_call_tracepoints_have_only_the_fields_that_a_handler_gets() {
    succeeds probec run --json -e 'syscalls:sys_enter_openat' -- "$FIXTURES/workload" open /absent
    json 'map(.args | keys_unsorted) | unique' '[["dfd","filename","flags","mode"]]'
    refuses 'has no such field' probec run -e 'syscalls:sys_enter_openat __filename_val' -- true
    script <<<'SEC("tp/syscalls/sys_enter_close") int f(long *record) { return record[7] == 1; }'
    refuses "reads past the tracepoint's last field" probec run script.c -- true
}
