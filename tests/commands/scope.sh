# shellcheck shell=bash disable=SC2016
# PROBEs, patches, and expressions with macros.

explains() { succeeds probec explain -k "$KERNEL" -m vmlinux "$@"; }

# rejects LINE TEXT: the script on standard input has that error.
rejects() {
    script
    exits 1 probec explain -k "$KERNEL" -m vmlinux script.c
    grep -E "script.c:$1:[0-9]+: error: " err | grep -qF -- "$2" || fail "no error on line $1 with: $2"
}

offset_of() {
    [ -e types ] || /usr/sbin/bpftool btf dump file "$KERNEL" >types
    sed -n "/STRUCT '$1' /,/^\[/s/.*'$2' .*bits_offset=//p" types | awk '{ print $1 / 8 }'
}

test_probe_fetches_just_the_variables_that_it_uses() {
    explains --json "$ROOT/examples/fs/big_writes.c"
    json '.[0].args | map([.name, .location]) | sort' '[["count","%dx"],["file","%di"],["pos","%cx"]]'
    printf '\xef\xbb\xbf#include <bpf.h>\r\nPROBE ( "vfs_write" )\r\n{\r\n\tpr_info("%%zu", count);\r\n}\r\n' >saved.c
    succeeds probec explain -k "$(image_of arm64)" --json saved.c
    json '.[0].args | map(.location)' '["%x2"]'
}

test_probe_cannot_store_or_call_or_have_another_layout() {
    rejects 4 'cannot change' <<<$'PROBE("vfs_write") {\n\n    file->f_pos = 0;\n}'
    rejects 3 'cannot change' <<<$'PROBE("vfs_write") {\n    count++;\n}'
    rejects 3 "cannot call 'fput'" <<<$'PROBE("vfs_write") {\n    fput(file);\n}'
    rejects 3 "layout of 'struct file'" <<<$'struct file { int f_flags; };\nPROBE("vfs_write") { pr_info("%d", ((struct file *)buf)->f_flags); }'
    rejects 2 "undeclared identifier 'cuont'" <<<'PROBE("vfs_write") { pr_info("%zu", cuont); }'
    says 'in scope at vfs_write: buf, count, file, pos'
    rejects 2 "no function 'vfs_writ'" <<<'PROBE("vfs_writ") {}'
}

test_script_with_its_own_probe_macro_or_current_keeps_its_meaning() {
    script <<'C'
#define PROBE(name) SEC(#name "=vfs_write count") int name(void *ctx, int err, long current)
PROBE(mine) { return current > 1; }
C
    explains --json script.c
    json 'map([.probe, .args[0].name])' '[["mine","count"]]'
}

test_expressions_use_macros_and_inline_functions() {
    explains --json 'vfs_write file_inode(file)->i_ino O_APPEND current->pid file->f_flags:flags(O_)'
    json '.[0].args[0:3] | map(.location)' \
        "[\"kernel64[any64[%di+$(offset_of file f_inode)]+$(offset_of inode i_ino)]\",\"1024\",\"(s32)kernel32[task+$(offset_of task_struct pid)]\"]"
    explains --json 'tcp_connect sk->sk_dport sk->__sk_common.skc_dport'
    json '.[0].args | map(.location) | unique | length' 1
    explains --kernel-headers '' 'tcp_connect sk->sk_dport'
    says 'taken to be __sk_common.skc_dport'
    refuses 'not an inline function' probec explain -k "$KERNEL" 'vfs_write capable(1)'
    succeeds env LD_DEBUG=files probec explain -k "$KERNEL" 'do_exit current->signal->pids[PIDTYPE_SID] code + 1' --if 'code != -EINTR'
    never_says libprobec-clang
}

test_expressions_have_alternatives_and_warn_where_c_differs() {
    explains --json 'absent|do_exit current->state??current->__state current->absent? c=container_of(&current->tasks,struct task_struct,tasks)'
    json 'map([.function, (.args | map(.location))])' "[[\"do_exit\",[\"kernel32[task+$(offset_of task_struct __state)]\",null,\"task\"]]]"
    explains -e 'optional=yes;absent' -e 'ksys_read fd' --if '1'
    says 'absent: left out'
    explains 'ksys_read fd' --if 'fd == -1'
    says "make a negative operand 'unsigned int'"
    explains 'ksys_read (u32)(fd - 1) count - 1' --if '(int)fd == -1'
    never_says warning
    refuses "did you mean 'count'" probec explain -k "$KERNEL" 'ksys_read fd + cuont'
    refuses 'has no path' probec explain -k "$KERNEL" 'ksys_read buf:path'
}

# patched SED_SCRIPT: makes debug.patch for the test module, in a tree with its source.
patched() {
    cp "$ROOT/tests/fixtures/module/probec_cases.c" .
    sed "$1" probec_cases.c | diff -u --label a/probec_cases.c --label b/probec_cases.c probec_cases.c - >debug.patch || true
    PATCH=(probec explain -k "$KERNEL" -m "$(echo "$FIXTURES"/6.1.*/probec_cases.ko)" debug.patch)
}

test_patch_is_placed_in_either_version_of_the_source() {
    patched '/^    sink = attempt;/i\    pr_info("%d\\n", attempt);'
    succeeds "${PATCH[@]}" --json
    json 'map([.function, .line, .args[0].name])' "[[\"fails\",$(line_of module/probec_cases.c 'sink = attempt;'),\"attempt\"]]"
    mv out first
    patch -s -p1 <debug.patch
    sed -i 's/$/\r/' debug.patch
    succeeds "${PATCH[@]}" --json
    cmp first out
}

test_patch_that_cannot_be_run_as_written_is_refused() {
    local line
    line=$(line_of module/probec_cases.c 'sink = attempt;')
    patched 's/^    sink = attempt;/    sink = attempt + 1;/'
    refuses "probec_cases.c:$line: error: the patch changes" "${PATCH[@]}"
    patched '/^    sink = attempt;/i\    *out = 0;'
    exits 1 "${PATCH[@]}"
    grep -q "^probec_cases.c:$line:.* cannot change" err
    patched 's/^    sink = attempt;/    { sink = attempt; pr_info("after"); }/'
    refuses 'changes or removes' "${PATCH[@]}"
    patched '/^    return -EAGAIN;/a\    pr_info("never");'
    refuses 'the nearest sure place is before' "${PATCH[@]}"
    patched '/^    sink = attempt;/i\    pr_info("here");'
    sed -i 's/attempt++;/++attempt;/' probec_cases.c
    refuses 'against other source' "${PATCH[@]}"
    patched '/^    sink = attempt;/i\    pr_info("here");'
    sed -i '1s/^/\n\n\n/' probec_cases.c
    refuses 'does not fit the debug info' "${PATCH[@]}"
    sed -i 's/probec_cases/absent/' debug.patch
    refuses 'needs the source' "${PATCH[@]}"
}

test_header_after_a_probe_that_took_its_struct_is_an_error_and_no_crash() {
    script <<'C'
#include <linux/sched.h>
PROBE("tcp_connect") { pr_info("%d", sk->sk_err); }
#include <net/tcp.h>
PROBE("tcp_connect") { pr_info("%d", tcp_current_mss(sk)); }
C
    exits 1 probec explain -k "$KERNEL" script.c
    says 'error: '
    never_says crashed
}

# None of these options changes a struct that the script reads.
test_headers_work_with_the_options_of_a_developers_kernel() {
    succeeds probec compile -k "$(image_of newest)" -DCONFIG_{CFI,DEBUG_VM,DEBUG_VM_PGFLAGS} \
        "$ROOT/tests/fixtures/scripts/page_flags.c" -o script.o
    succeeds "$LLVM_BIN/llvm-nm" -u script.o
    equal "$(cat out)" ''
}
