# shellcheck shell=bash
# The ways to attach, and what keeps a hot probe from doing harm.

has_trampolines() { [ "$(uname -m)" = x86_64 ] && [ -e /sys/kernel/btf/vmlinux ]; }

test_mechanisms_give_the_same_events() {
    local mechanism
    for mechanism in trampoline kprobe-multi kprobe; do
        succeeds probec run --mechanism $mechanism -m vmlinux \
            -e 'entry=shmem_file_llseek offset whence file->f_pos file->f_inode->i_size ((struct file *)offset)->f_pos' \
            -e "back=shmem_file_llseek%return offset \$retval file->f_pos@return" -- "$FIXTURES/crowd" seek 1 2
        sed -E 's|^ *[0-9.]+ [^ ]+ ||' out >$mechanism.events
    done
    # The first call finds the position 0, which a trampoline's plain load cannot tell from a fault.
    diff kprobe.events - <<'EVENTS'
entry(offset: 1000000, whence: 0, f_pos: 0, i_size: 0, f_pos_2: <unavailable>)
back__return(offset: 1000000, retval: 1000000, f_pos: 1000000)
entry(offset: 1000001, whence: 0, f_pos: 1000000, i_size: 0, f_pos_2: <unavailable>)
back__return(offset: 1000001, retval: 1000001, f_pos: 1000001)
EVENTS
    diff kprobe.events trampoline.events
    diff kprobe.events kprobe-multi.events
}

test_mechanisms_trampoline_is_really_used_and_tells_a_fault_from_zero() {
    has_trampolines || { succeeds probec explain --mechanism trampoline vfs_read && says 'does not apply' && return; }
    start_tracing --mechanism trampoline -e 'vfs_truncate length path->dentry->d_inode->i_size' \
        -e "do_truncate%return length filp->f_pos \$retval \$duration" --if 'length == 77'
    equal "$(bpftool -j link show | jq -c 'map(select(.type == "tracing").attach_type) | sort')" \
        '["trace_fentry","trace_fentry","trace_fexit"]'
    : >data
    perl -e 'truncate "data", 77'
    stop_tracing
    never_says 'does not apply'
    prints 'vfs_truncate(length: 77, i_size: 0)'
    grep -q 'do_truncate__return(length: 77, f_pos: <unavailable>, retval: 0, duration: [1-9]' out
    eventually kernel_is_clean
}

automatic_choice() {
    local wanted=kprobe
    ! has_trampolines || ! grep -qE '[(](none|voluntary)[)]' /sys/kernel/debug/sched/preempt || wanted=fentry
    succeeds env -u PROBEC_MECHANISM probec explain 'shmem_file_llseek offset'
    prints "by $wanted"
}

test_mechanisms_trampoline_is_chosen_only_where_no_task_is_preempted() { under_each_model automatic_choice; }

test_mechanisms_that_a_site_cannot_use_are_reported() {
    succeeds probec run --mechanism trampoline -m vmlinux -e _raw_write_trylock --max-events 1 -- /bin/true
    says '--mechanism does not apply to 1 site'
    ! has_trampolines || says 'BPF helpers may call its function'
}

test_line_moves_to_where_its_kprobe_becomes_a_jump() {
    unset PROBEC_MECHANISM
    local line name spec
    # Which lines need to move depends on the kernel's code.
    for name in ksys_lseek vfs_llseek; do probec list --json --lines -m vmlinux "$name"; done >out
    for line in $(jq -r 'select(.sites != 0) | "\(.function):\(.relative_line)"' out); do
        spec="line=$line offset"
        probec explain -m vmlinux "$spec" >plan 2>&1 || continue
        if grep -q 'has room for a jump' plan; then break; fi
    done
    equal "$(grep -c -m 1 'has room for a jump' plan || true)" "$(by_processor 1 0)"
    [ "$(uname -m)" = x86_64 ] || return 0
    start_tracing -m vmlinux -e "$spec" --if 'offset >= 1000000'
    eventually grep -q 'sys_lseek.*OPTIMIZED' /sys/kernel/debug/kprobes/list
    "$FIXTURES/crowd" seek 1 2
    stop_tracing
    ignore_clangs_doubts
    events 'line(offset: 1000000)' 'line(offset: 1000001)'
}

test_sample_keeps_one_hit_in_n() {
    succeeds probec run --sample 100 -m vmlinux -e 'entry=shmem_file_llseek offset' \
        -e "back=shmem_file_llseek%return offset \$retval" --json -- "$FIXTURES/crowd" seek 1 300
    json 'map(select(.probe == "entry").args.offset)' '[1000000,1000100,1000200]'
    json 'map(select(.probe != "entry").args.retval)' '[1000000,1000100,1000200]'
    never_says missed
}

test_last_prints_at_each_trigger_and_at_the_end() {
    succeeds probec run --last 2 --trigger 'rare=ksys_sync' -m vmlinux -e 'seek=shmem_file_llseek offset' \
        -- sh -c "$FIXTURES/crowd seek 1 50; sync; $FIXTURES/crowd seek 1 7"
    events 'seek(offset: 1000048)' 'seek(offset: 1000049)' 'rare()' 'seek(offset: 1000005)' 'seek(offset: 1000006)'
    exits 2 probec run --trigger vfs_read -e vfs_write
    says 'requires --last'
}

test_overhead_is_warned_of_and_bounded() {
    script <<'C'
SEC("hot=shmem_file_llseek") int hot(void* ctx) {
    for (int i = 0; i < 2000; i++)
        bpf_ktime_get_ns();
    return 0;
}
SEC("cold=do_sched_setscheduler policy") int cold(void* ctx) { return 1; }
C
    succeeds probec compile script.c -o script.o
    : >/tmp/sought
    seek() { perl -e 'open F, "/tmp/sought"; sysseek F, 1, 0 until -e "stop"'; }
    seek &
    seek &
    trap 'touch stop' ERR
    start_tracing script.o
    eventually grep -q "of this machine's CPU time" err
    says 'note: hot at shmem_file_llseek+'
    stop_tracing
    start_tracing script.o --max-overhead 5%
    eventually grep -q 'switched off hot at shmem_file_llseek+' err
    touch stop
    chrt -f 1 true
    stop_tracing
    events 'cold(policy: 1)'
    says '--max-overhead switched off 1 program'
}
