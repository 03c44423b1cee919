# shellcheck shell=bash
# Where the debug info, the source or the spec would lead to a wrong value, there is the right one or a reason.

test_untracked_variables_are_taken_from_the_convention_or_not_at_all() {
    for build in "$FIXTURES"/untracked{,-unrecorded}; do
        succeeds probec explain --json -x "$build" 'turn a b c'
        json 'map([.args[].location])' '[["%di","%si","%dx"]]'
        refuses 'not tracked' probec explain -x "$build" 'turn+3 a'
    done
    refuses 'cannot be read' probec explain -x "$FIXTURES/untracked" 'windows_style first'
}

test_static_of_another_file_is_read_with_a_warning_unless_its_file_is_named() {
    succeeds probec explain -k "$KERNEL" -m vmlinux 'mnt_want_write mnt'
    says "mnt_want_write has no variable 'mnt', so this is the static of drivers/base/devtmpfs.c"
    says 'in scope there: m'
    succeeds probec explain -k "$KERNEL" -m vmlinux 'mnt_want_write mnt@drivers/base/devtmpfs.c sysctl_mount_max jiffies'
    never_says warning
}

test_allocators_are_found_behind_their_macros() {
    local newest
    newest=$(image_of newest)
    for name in kmalloc kzalloc kmalloc_array; do
        succeeds probec explain --json -k "$newest" -m vmlinux "$name size"
        json "[length > 100, (map(.function) | unique)]" "[true,[\"_${name}_noprof\"]]"
    done
}

test_return_mark_on_a_plain_parameter_is_refused() {
    for argument in n@return shape@return '(long)n@return'; do
        refuses 'known only on entry' probec explain -x "$PROGRAM" "measure%return $argument"
    done
}

test_member_of_two_bases_is_refused() {
    refuses "from both 'Left' and 'Right'" probec explain -x "$FIXTURES/classes-gcc" 'marks both->mark'
}

test_rust_enum_whose_cases_cannot_be_told_apart_is_refused() {
    refuses 'an enum with data' probec explain -x "$FIXTURES/variants" 'takes choice'
    refuses 'partly an enum with data' probec explain -x "$FIXTURES/variants" 'takes wrapped'
}

test_source_of_another_version_is_not_believed() {
    cp "$ROOT/tests/fixtures/untracked.c" moved.c
    gcc -O2 -g moved.c -o program
    mkdir same shifted
    sed 's/$/\r/' moved.c >same/moved.c
    { echo '#include <stdio.h>' && cat moved.c; } >shifted/moved.c
    rm moved.c
    succeeds probec explain -x program --source same 'turn;*divide*'
    refuses 'does not fit the debug info' probec explain -x program --source shifted 'turn;*'
    succeeds probec list -x program --source shifted --lines turn
    says 'does not fit the debug info'
    [[ $(<out) != *return* ]]
    printf 'VERSION = 7\nPATCHLEVEL = 3\nSUBLEVEL = 8\n' >same/Makefile
    succeeds probec list -k "$KERNEL" --source same --lines vfs_read
    says "'same' is the source of Linux 7.3.8, and the kernel is 6.1."
}

test_messages_lead_to_the_next_step() {
    refuses 'matches only lines without code: run_processes:' probec explain -x "$FIXTURES/crowd" 'run_processes;*}'
    refuses "did you mean '__x64_sys_madvise'" probec explain -k "$KERNEL" -m vmlinux sys_madvise
    refuses "no member 'c'" probec explain -x "$PROGRAM" 'measure shape->width ((struct shape *)shape)[0].c'
}

test_kernels_printk_and_formats_that_printf_lacks_are_refused_at_their_lines() {
    printf '#include <bpf.h>\n#include <linux/printk.h>\nSEC("f=vfs_read") int f(void *c) {\n    printk("hello");\n    return 0;\n}\n' >script.c
    exits 1 probec compile -k "$KERNEL" script.c -o script.o
    says "script.c:4:5: error: a handler cannot call the kernel's _printk; use printf"
    script <<<'SEC("f=vfs_read file") int f(void *c, int err, void *file) { printf("%pD", file); return 0; }'
    exits 1 probec compile -k "$KERNEL" script.c -o script.o
    says 'printf has %pD only in a PROBE'
}

test_one_object_for_kernels_that_take_different_branches_is_refused() {
    local both=(-k "$KERNEL" -k "$(image_of 6.12)")
    script <<'C'
SEC("module=vmlinux;f=do_sched_setscheduler") int f(void *c) {
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, MINOR, 0)
    return 1;
#endif
    return 0;
}
int made_for SEC("version") = LINUX_VERSION_CODE;
C
    refuses 'a different script for 6.1.' probec compile --resolve "${both[@]}" -D MINOR=5 script.c -o script.o
    succeeds probec compile --resolve "${both[@]}" -D MINOR=0 script.c -o script.o
}

test_structs_of_the_newest_kernel_are_laid_out_as_its_btf_says() {
    local newest expected header
    newest=$(image_of newest)
    expected=$(/usr/sbin/bpftool btf dump file "$newest" | sed -nE "s/.*STRUCT '(filename|inode)' size=([0-9]+).*/sizeof(struct \1) == \2 \&\&/p" | xargs)
    equal "$(wc -w <<<"$expected")" 10
    for header in '<linux/fs.h>' '"vmlinux.h"'; do
        printf '#include %s\n_Static_assert(%s 1, "laid out otherwise");\n' "$header" "$expected" >script.c
        succeeds probec compile -k "$newest" script.c -o script.o
    done
}

test_pipe_is_told_of_a_long_step_but_not_of_each() {
    mkfifo slow.h
    echo '#include "slow.h"' >script.c
    (eventually grep -qs 'compiling: 5 s' err && echo >slow.h) &
    succeeds probec compile -k "$KERNEL" script.c -o script.o
    equal "$(cat err)" 'probec: compiling: 5 s'
}

test_only_the_emulators_stale_breakpoint_is_worth_another_boot() {
    verdict() { printf '%s\n' "${@:2}" >console && equal "$("$ROOT/scripts/console-verdict" console)" "$1"; }
    verdict clean '[ 1.0] traps: job[7] general protection fault ip:1' '[ 9.0] reboot: Power down'
    verdict stale-breakpoint '[ 9.1] Oops: int3: 0000 [#1] SMP' '[ 9.2] Code: c7 43 00 66 <90> 48 8b'
    verdict faulty '[ 9.1] Oops: int3: 0000 [#1] SMP' '[ 9.2] Code: c7 43 00 cc <90> 48 8b'
    verdict faulty '[ 2.0] WARNING: CPU: 0 PID: 1 at x.c:1' '[ 9.1] Oops: int3: 0000 [#1] SMP' '[ 9.2] Code: 66 <90>'
}
