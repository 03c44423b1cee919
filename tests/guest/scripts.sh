# shellcheck shell=bash
# Scripts, from the compiler to the printed event.

test_example_with_three_priorities_and_no_clang_or_headers() {
    succeeds unshare --mount sh -c "
        for folder in /usr/include /usr/src /usr/lib/llvm-*/bin /usr/lib/llvm-*/lib/clang; do
            mount -t tmpfs none \$folder || exit
        done
        probec run $EXAMPLE -- sh -c 'chrt -f 42 true; chrt -o 0 true; chrt -r 1 true; chrt -f 99 true'"
    events 'func(pid: 0, policy: 1, sched_priority: 42)' 'func(pid: 0, policy: 2, sched_priority: 1)' \
        'func(pid: 0, policy: 1, sched_priority: 99)'
    grep -qE '^     0\.000 chrt/[0-9]+ func' out
    never_says warning
}

test_bad_user_pointer_sets_only_its_err_bit() {
    script <<'C'
SEC("func=do_sched_setscheduler pid policy param->sched_priority@user")
int handler(void *ctx, int err, int pid, int policy, int priority) {
    bpf_printk("err=%d policy=%d priority=%d", err, policy, priority);
    return 2;
}
C
    succeeds probec run script.c -- "$FIXTURES/workload" bad-pointer
    events 'err=4 policy=2 priority=0' 'func(pid: 0, policy: 2, sched_priority: <unavailable>)'
}

test_json_has_the_task_and_null_for_what_is_unavailable() {
    succeeds probec run --json -e 'do_sched_setscheduler policy param->sched_priority@user' -- \
        taskset -c 1 sh -c "echo \$\$ >pid; exec $FIXTURES/workload bad-pointer"
    ignore_nops
    json 'map(del(.time))' "[{\"cpu\":1,\"pid\":$(cat pid),\"tid\":$(cat pid),\"comm\":\"workload\",\
\"probe\":\"do_sched_setscheduler\",\"site\":\"do_sched_setscheduler+0\",\"args\":{\"policy\":2,\"sched_priority\":null}}]"
}

test_maps_globals_core_functions_and_sections_together() {
    script <<'C'
#include "vmlinux.h"
struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 4); __type(key, int); __type(value, int); } seen SEC(".maps");
int calls = START;
const volatile int scale = 10;
static __noinline int scaled(int value) { return value * scale; }
__noinline int global_sum(int a, int b) { bpf_printk("adding %d", a); return a + b; }

SEC("first=do_sched_setscheduler policy param->sched_priority@user")
int first(void *ctx, int err, int policy, int priority) {
    bpf_map_update_elem(&seen, &policy, &priority, BPF_ANY);
    calls++;
    return 0;
}

SEC("second=do_sched_setscheduler%return policy")
int second(void *ctx, int err, int policy) {
    struct task_struct *task = (void *)bpf_get_current_task();
    int *priority = bpf_map_lookup_elem(&seen, &policy);
    if (priority)
        bpf_printk("%d %d %d %s", global_sum(scaled(*priority), calls), BPF_CORE_READ(task, rt_priority),
                   LINUX_VERSION_CODE >> 16, task->comm);
    return 0;
}
C
    succeeds probec run script.c -D START=5 -- chrt -f 42 true
    events 'adding 420' "426 42 $(uname -r | cut -d. -f1) chrt"
    equal "$(grep -c adding /sys/kernel/tracing/trace || true)" 0
}

test_stored_object_of_format_1_passes_sixteen_arguments() {
    succeeds probec run "$ROOT/tests/samples/object-v1.o" -- chrt -f 42 true
    prints 'policy 1, priority 42, name chrt, last 16, sum 130'
    prints 'p: 16)'
}

test_objects_from_plain_clang_with_and_without_btf() {
    for object in plain plain-g; do
        succeeds probec run "$FIXTURES/$object.o" -- sh -c 'chrt -f 7 true; chrt -f 8 true'
        events 'priority 7' 'priority 8' 'func(policy: 1, sched_priority: 8)'
    done
}

test_xlated_dump_has_source_lines_in_place_and_kill_9_leaves_nothing() {
    script <<'C'
SEC("func=do_sched_setscheduler pid policy")
int marked(void *ctx, int err, int pid, int policy) {
    if (policy == 0x1234)
        return bpf_get_prandom_u32();
    return 0;
}
C
    eventually kernel_is_clean
    start_tracing script.c
    bpftool prog dump xlated name marked >listing
    grep -A1 -F '; if (policy == 0x1234)' listing | grep -qF 0x1234
    grep -A1 -F '; return bpf_get_prandom_u32();' listing | grep -q call
    grep -qF '; prologue for func=do_sched_setscheduler pid policy' listing
    grep -q do_sched_setscheduler "/sys/kernel/$(by_processor tracing/enabled_functions debug/kprobes/list)"
    stop_tracing KILL || true
    eventually kernel_is_clean
}

test_verifier_refusal_names_the_line_and_leaves_nothing() {
    script <<'C'
SEC("func=do_sched_setscheduler param")
int handler(void *ctx, int err, int *param) {
    return *param;
}
C
    refuses "script.c:4:12: error: the kernel's verifier refused 'handler'" probec run script.c -- touch started
    says 'return *param;'
    says bpf_probe_read_kernel
    (($(wc -l <err) < 12))
    [ ! -e started ]
    eventually kernel_is_clean
    exits 1 probec run -v script.c
    (($(wc -l <err) > 30))
}

test_failed_core_relocation_names_the_member() {
    script <<'C'
struct task_struct { int no_such_member; } __attribute__((preserve_access_index));
SEC("func=do_sched_setscheduler")
int handler(void *ctx) {
    return BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), no_such_member);
}
C
    refuses "error: this kernel has no 'struct task_struct.no_such_member'" probec run script.c -- true
    says script.c:5:
}

test_text_from_the_traced_program_stays_text() {
    local name
    name=$(printf '/a\nb\033[31m\377"')
    succeeds probec run -e "do_sys_openat2 filename:ustring" -- "$FIXTURES/workload" open "$name"
    prints '(filename: "/a\nb\x1b[31m\xff\"")'
    succeeds probec run --json --string-size 4 -e "do_sys_openat2 filename:string" -- "$FIXTURES/workload" open "$name"
    json 'last | [.args.filename, .truncated]' '["/a\nb",["filename"]]'
}

test_verifier_refusal_inside_a_header_names_the_scripts_line() {
    printf 'static inline int first(int *numbers) {\n    return numbers[0];\n}\n' >own.h
    script <<'C'
#include "own.h"
SEC("func=do_sched_setscheduler param")
int handler(void *ctx, int err, int *param) {
    return first(param);
}
C
    refuses "script.c:5:12: error: the kernel's verifier refused 'handler': R3 invalid mem access 'scalar'" \
        probec run -m vmlinux script.c -- true
}
