# shellcheck shell=bash
# Headers, sections, terms and conditions, as far as they need no kernel.

test_kernels_own_headers_give_its_layout_and_inline_functions() {
    for series in 6.1 6.12; do
        local image offset
        image=$(image_of "$series")
        offset=$(/usr/sbin/bpftool btf dump file "$image" |
            awk -F = '/^\[/ { in_file = /STRUCT .file. / } in_file && /.f_mode. / { print $NF / 8 }')
        cat >script.c <<C
#include <linux/fs.h>
#include <linux/skbuff.h>
#include <net/tcp.h>
#include <bpf.h>
_Static_assert(offsetof(struct file, f_mode) == $offset, "");
SEC("f=vfs_read file") int h(void *ctx, int err, struct file *file) { return IS_ERR_OR_NULL(file) + before(err, 2); }
C
        succeeds probec compile -k "$image" script.c -o script.o
        equal "$(cat err)" ''
        succeeds "$LLVM_BIN/llvm-nm" -u script.o
        equal "$(cat out)" ''
    done
    succeeds probec compile --kernel-headers "$(echo "${image%/lib/debug/*}"/src/*-amd64)" script.c -o script.o
    refuses "'linux/skbuff.h' file not found" probec compile -k "$image" --kernel-headers '' script.c -o script.o
    refuses 'no configured kernel headers' probec compile --kernel-headers . script.c -o script.o
}

test_scripts_own_names_win_over_the_bundled_and_the_kernels() {
    script <<'C'
#include <linux/sched.h>
struct task_struct { int pid; } __attribute__((preserve_access_index));
struct bpf_map { int id; };
static int probe_read(int x) { return x; }
static int printf(int x) { return x; }
SEC("f=vfs_read") int probe(void *ctx, int err) { return probe_read(printf(CLONE_VM)); }
char terms[] SEC("license") = "GPL";
C
    succeeds probec compile -k "$KERNEL" script.c -o script.o
    equal "$(cat err)" ''
    grep -qF '"version":1' script.o
}

test_printf_is_checked_and_a_mistake_in_perfs_macros_is_shown() {
    script <<<'SEC("BEGIN") void h(void) { printf("%d\n", 1L); }'
    succeeds probec compile script.c -o script.o
    says "format specifies type 'int' but the argument has type 'long'"
    script <<<'char f[9]; SEC("BEGIN") void h(void) { printf(f, 1); }'
    exits 1 probec compile script.c -o script.o
    says 'script.c:2:'
    says 'must be a string literal'
    script <<<'bpf_map(m, HUSH, int, int, 1); int probe(vfs_read, count)(void *ctx) { return 1; } license(GPL);'
    exits 1 probec compile script.c -o script.o
    says "undeclared identifier 'BPF_MAP_TYPE_HUSH'"
}

test_sections_that_cannot_run_say_why() {
    while IFS='|' read -r section complaint; do
        script <<<"SEC(\"$section\") int h(void *ctx) { return 1; }"
        refuses "$complaint" probec compile script.c -o script.o
        says script.c:2:
    done <<'CASES'
xdp/drop|a 'xdp' program is not a probe
tp/sched|does not say what to attach to
interval:5|at least 1ms
BEGIN count|takes no arguments
vfs_read|does not name its event
CASES
}

test_bad_terms_and_conditions_have_a_caret() {
    while IFS='|' read -r option value complaint; do
        refuses "$complaint" probec explain -x "$PROGRAM" -e 'measure n' "$option" "$value"
        says '^'
    done <<'CASES'
--if|n = 1|compare with '=='
--if|(n > 1|expected ')'
--if|shape->widht > 1|did you mean 'width'
--if|n == O_RDWR|unknown constant
--if|*shape > 1|neither an integer nor a pointer
--if|n + "a"|can only be compared
--hist|shape->name:string|needs an integer
CASES
    refuses 'at most 200 parts' probec explain -x "$PROGRAM" -e measure --if "$(printf '(%.0s' {1..5000})"
    refuses "'period' is not a term" probec run 'a.c/max-stack=2,period=1/'
    refuses 'no range of indexes' probec run -e 'a.c/map:m.value[5...3]=1/'
    refuses 'no map is given it' probec run -e cycles/no-inherit/ -e a.c
}
