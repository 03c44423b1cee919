# shellcheck shell=bash
# Sites and locations in the kernel proper.

test_inlined_copy_from_user_and_kmalloc_give_the_workloads_sizes() {
    # sethostname copies the name, and what does not fit in a page of a message, after its 48-byte
    # header, gets a buffer with a header of 8.
    succeeds probec run --json -e 'copy_from_user@kernel/sys.c to from n' -e 'kmalloc@ipc/msgutil.c size flags' -- \
        unshare -ui sh -c "hostname seventeen-letters; $FIXTURES/workload message 5000"
    json 'map(select(.site | test("sethostname")) | .args.n)' '[17]'
    json 'map(select(.probe == "kmalloc" and .args.size == 5000 - (4096 - 48) + 8)) | length' 1
}

test_many_sites_attach_as_predicted_and_go_away_after_the_run() {
    succeeds probec run -m vmlinux -e 'breakpoints=no;list_move_tail list head' -- true
    says 'skipped'
    never_says 'the kernel refused'
    says 'in the background'
    eventually kernel_is_clean
}

test_one_liner_follows_pointers() {
    echo hello >file
    succeeds probec run --json -e 'vfs_read file->f_inode->i_ino count file->f_path.dentry->d_name.name:string' \
        -- dd if=file of=/dev/null bs=777 count=1 status=none
    json 'last.args' "{\"i_ino\":$(stat -c %i file),\"count\":777,\"name\":\"file\"}"
}

test_kernel_globals_per_cpu_variables_and_registers() {
    succeeds probec run -m vmlinux -e "do_sched_setscheduler overflowuid cpu=runqueues.cpu second=%${REGISTERS[1]}:s32 \$arg2:u8 \$comm" -- \
        taskset -c 1 chrt -r 1 true
    events "do_sched_setscheduler(overflowuid: $(cat /proc/sys/kernel/overflowuid), cpu: 1, second: 2, arg2: 2, comm: \"chrt\")"
}

test_function_that_the_kernel_refuses_is_skipped_with_the_reason() {
    refuses 'rb_erase has no ftrace site' probec run -e 'breakpoints=no;rb_erase+0 node' -- true
    # The kernel's own verdict on the same function:
    exits 1 sh -c 'echo p:probec_check rb_erase | tee -a /sys/kernel/tracing/kprobe_events'
}

test_without_dwarf_btf_serves_entries_and_returns() {
    without_debug_info 0 "probec run $EXAMPLE -e 'do_sched_setscheduler%return \$retval policy' -- \
        sh -c 'chrt -f 42 true; $FIXTURES/workload bad-pointer'"
    events 'func(pid: 0, policy: 1, sched_priority: 42)' 'do_sched_setscheduler__return(retval: 0, policy: 1)' \
        'do_sched_setscheduler__return(retval: -14, policy: 2)'
    says 'calls that were inlined are not seen'
}

test_without_btf_fields_have_their_types_and_fentry_names_the_option() {
    local without_btf=(unshare -m sh -c '[ ! -d /sys/kernel/btf ] || mount -t tmpfs none /sys/kernel/btf; "$@"' -)
    # The record has a word for each argument, of which a pid_t is the lower half.
    succeeds "${without_btf[@]}" probec run -e 'syscalls:sys_enter_kill pid sig' -- sh -c 'kill -0 -1'
    events 'syscalls:sys_enter_kill(pid: -1, sig: 0)'
    without_debug_info 0 "$(printf '%q ' "${without_btf[@]}") probec run -e 'syscalls:sys_enter_kill pid' -- sh -c 'kill -0 -1'"
    grep -qE 'pid: 0xf{8,16}\)' out
    script <<<'SEC("fentry/vfs_read") int handler(void *ctx) { return 0; }'
    refuses CONFIG_DEBUG_INFO_BTF "${without_btf[@]}" probec run script.c -- true
}

test_without_dwarf_lines_and_clones_say_what_is_missing() {
    without_debug_info 1 'probec run -e vfs_read:3'
    says "apt install linux-image-$(uname -r)-dbg"
    local clone
    clone=$(awk '$3 ~ /^[a-z][a-z_]*\.isra\.0$/ { print $3; exit }' /proc/kallsyms)
    without_debug_info 1 "probec explain '$clone \$arg1'"
    says 'standard calling convention'
}

test_installed_module_is_found_without_being_named() {
    succeeds probec run --json -e 'ovl_create dentry->d_name.name:string' -- touch fresh
    ignore_nops
    json 'map([(.site | sub("[.]llvm[.][0-9]+"; "")), .args.name])' '[["overlay:ovl_create+0","fresh"]]'
}

test_members_that_share_their_reads_have_the_values_that_stat_gives() {
    install -m 640 -o 12 -g 34 /etc/passwd file
    succeeds probec run --json -e "vfs_read $(printf 'file->f_inode->%s ' i_mode i_uid.val i_ino i_size) gid=file->f_inode->i_gid.val" \
        -- dd if=file of=/dev/null count=1 status=none
    json 'last.args | map(.)' "[$((0100640)),12,$(stat -c %i,%s file),34]"
}

test_many_entries_take_one_link_where_the_kernel_has_kprobe_multi() {
    unset PROBEC_MECHANISM
    script <<'C'
SEC("inlines=no;plain=do_epoll_* $arg1:s32") int plain(void *ctx) { return bpf_get_current_pid_tgid() != 0; }
SEC("inlines=no;looks=do_epoll_*") int looks(struct pt_regs *ctx) { return PT_REGS_IP(ctx) == 0; }
C
    succeeds probec run --json -m vmlinux script.c -e "inlines=no;back=${SYS}get[pe][pug]id%return \$retval" -- \
        sh -c "$FIXTURES/workload poll-and-seek; $FIXTURES/workload nested; bpftool link show >links"
    ignore_nops
    json 'map(select(.site == "do_epoll_wait+0") | -.args.arg1) == [range(1; 112)]' true
    json "map(select(.site == \"${SYS}getppid+0\").args.retval > 1) | unique" '[true]'
    equal "$(grep -c kprobe_multi links || true)" "$([[ $(uname -rm) = @(6.1.*|*aarch64) ]] && echo 0 || echo 2)"
    # A handler that can see the registers gets kprobes.
    (($(grep -c perf_event links) >= 3))
}

test_without_dwarf_a_per_cpu_symbol_is_this_cpus_copy() {
    load_module
    without_debug_info 0 "probec run -e 'do_sched_setscheduler cpu=@numa_node:s32 id=@x86_cpu_to_apicid:u16' -- taskset -c 1 chrt -f 1 true"
    events "do_sched_setscheduler(cpu: 0, id: $(awk '$1 == "apicid" { id = $3 } END { print id }' /proc/cpuinfo))"
    without_debug_info 0 "probec run -e 'module=probec_cases;on_this_cpu @per_cpu_value:s32' -- taskset -c 1 sh -c '$RUN_CALLS'"
    events 'on_this_cpu(per_cpu_value: 101)'
}

test_without_dwarf_a_clang_kernels_static_functions_are_not_believed() {
    sed 's/gcc/clang version 19, not gcc/' /proc/version >version
    local as_clang='mount --bind version /proc/version && probec explain -m vmlinux'
    without_debug_info 1 "$as_clang 'do_sched_setscheduler policy'"
    says 'Clang may have dropped'
    without_debug_info 1 "$as_clang 'do_sched_setscheduler%return \$retval'"
    without_debug_info 0 "$as_clang 'vfs_read count'"
    prints "%${REGISTERS[2]}"
}

test_events_of_a_glob_name_their_functions_and_the_command_has_its_own_name() {
    succeeds probec run -m vmlinux -e "${SYS}getp[gp]id" -e "back=${SYS}getpg?d%return" \
        -e "syscalls:sys_enter_execve \$comm" -- "$FIXTURES/workload" nested
    events 'syscalls:sys_enter_execve(comm: "workload")' "${SYS}getpgid()" "back__return:${SYS}getpgid()"
}

test_tracepoint_specs_reach_the_tracepoints_own_arguments() {
    succeeds probec run -e 'sched:sched_process_exec p->comm bprm->argc' -- /bin/true one two
    events 'sched:sched_process_exec(comm: "true", argc: 3)'
    refuses 'no probe sees both' probec explain 'sched:sched_switch prev->mm next_pid'
}

# Our own builds have no clock that is finer than the tick.
test_no_cpu_is_thought_to_have_been_offline() {
    succeeds probec run -m vmlinux -e "${SYS}getpgid" --max-stack 2 -- "$FIXTURES/workload" nested
    prints getpgid
    never_says 'came online'
}
