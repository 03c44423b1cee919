# shellcheck shell=bash
# The compiler, objects and the command line.

test_object_is_ordinary_and_the_same_each_time() {
    succeeds probec compile "$ROOT/examples/setscheduler.c" -o first.o
    succeeds probec compile "$ROOT/examples/setscheduler.c" -o second.o
    cmp first.o second.o
    succeeds "$LLVM_BIN/llvm-objdump" -d first.o
    prints 'section func=do_sched_setscheduler pid policy param->sched_priority@user'
    succeeds /usr/sbin/bpftool btf dump file first.o
    prints "FUNC 'on_setscheduler'"
}

test_defines_includes_and_the_target_kernels_types() {
    mkdir 'my headers'
    echo '#define FROM_HEADER 2' >'my headers/mine.h'
    script <<'C'
#include "vmlinux.h"
#include <linux/types.h>
#include <mine.h>
_Static_assert(FROM_HEADER + FROM_FLAG == 5, "");
_Static_assert(LINUX_VERSION_CODE >> 8 == KERNEL_VERSION(6, 12, 0) >> 8, "");
_Static_assert(__builtin_offsetof(struct file, f_mode) < 16, "it is further on in 6.1");
C
    succeeds probec compile script.c -o script.o -DFROM_FLAG=3 -I 'my headers' -k "$(image_of 6.12)"
    exits 1 probec compile script.c -o script.o -DFROM_FLAG=3 -I 'my headers' -k "$KERNEL"
    says 'it is further on in 6.1'
}

# Plain Clang is given the whole of vmlinux.h.
test_script_that_gets_only_the_types_it_reaches_compiles_as_with_all() {
    script <<'C'
#include "vmlinux.h"
#define RECORD(name) struct trace_event_raw_##name
SEC("kprobe/vfs_read") int f(RECORD(sched_switch) *ctx) {
    return bpf_get_current_task_btf()->mm->exe_file->f_inode->i_sb->s_magic + ctx->next_pid + TCP_CLOSING +
           sizeof(*((struct file *)0)->f_op->open) + sizeof(*((pgtable_t)0)) + bpf_core_type_exists(RECORD(kfree)) +
           bpf_core_enum_value(enum pid_type, PIDTYPE_SID) + ((struct elf_thread_core_info *)ctx)->prstatus.pr_fpvalid * 0;
}
C
    cp script.c namesakes.c
    sed -i 's/ + ((struct elf_thread.*/;/' script.c
    for source in script.c namesakes.c; do
        succeeds probec compile -k "$KERNEL" "$source" -o ours.o
        succeeds env XDG_CACHE_HOME="$PWD" probec compile --print-flags -k "$KERNEL" "$source"
        mapfile -t flags <out
        "$LLVM_BIN/clang" "${flags[@]}" -O2 -g -mcpu=v3 -c "$source" -o theirs.o
        diff <(code_of ours.o) <(code_of theirs.o)
    done
    code_of ours.o | grep -c 'CO-RE.*super_block::s_magic'
}

code_of() { "$LLVM_BIN/llvm-objdump" -dr "$1" | sed -E '1,3d; s/\[[0-9]+\] //'; }

test_slow_compilation_shows_progress_on_a_terminal() {
    mkfifo slow.h
    script <<<'#include "slow.h"'
    (eventually grep -qs 'compiling: 1 s' out && echo >slow.h) &
    succeeds /usr/bin/script -qfec 'probec compile script.c -o script.o' /dev/null
    prints 'probec: compiling: 1 s'
}

test_c_error_has_a_caret_and_keeps_the_old_object() {
    echo old >script.o
    script <<<'int f(void) { return missing; }'
    exits 1 probec compile script.c -o script.o
    says "script.c:2:22: error: use of undeclared identifier 'missing'"
    says '^'
    equal "$(cat script.o)" old
    refuses 'would overwrite' probec compile script.c -o ./script.c
}

test_error_in_a_section_has_the_line_a_caret_and_a_fix() {
    script <<'C'
SEC("func=do_sched_setscheduler pid param->priority@user")
int handler(void *ctx) { return 1; }
C
    exits 1 probec explain -k "$KERNEL" script.c
    diff err - <<'TEXT'
script.c:2:44: error: 'struct sched_param' has no member 'priority'
    2 | SEC("func=do_sched_setscheduler pid param->priority@user")
      |                                            ^~~~~~~~
note: did you mean 'sched_priority'?
TEXT
}

test_parameters_are_checked_against_arguments() {
    script <<<'SEC("m=measure n") int h(void *ctx, int err, int n, int extra) { return 1; }'
    refuses "script.c:2:57: error: the parameter 'extra' has no argument" probec explain -x "$PROGRAM" script.c
    script <<<'SEC("m=measure shape") int h(void *ctx, int err, int shape) { return 1; }'
    succeeds probec explain -x "$PROGRAM" script.c
    says "script.c:2:54: warning: 'shape' (int) is too narrow"
    script <<<'SEC("m=measure shape->name:string") int h(void *ctx, int err, int name) { return 1; }'
    refuses 'pointer to a copy' probec explain -x "$PROGRAM" script.c
}

test_scripts_as_people_save_them_mean_the_same() {
    script <<<$'SEC("m=measure n shape->width")\nint h(void *ctx, int err, int n) { return 1; }'
    succeeds probec explain --insns -x "$PROGRAM" script.c
    mv out clean
    sed 's/$/\r/' script.c >crlf.c
    { printf '\357\273\277' && cat script.c; } >'with bom.c'
    iconv -t UTF-16 script.c >wide.c
    sed 's/measure n /measure\\t n"\n\t"  /' script.c >split.c
    mkdir 'a folder'
    sed 's/ /\t/2g; s/measure/meas\\\nure/' script.c | sed 's/$/\r/' >'a folder/tabs.c'
    for file in crlf.c 'with bom.c' wide.c split.c 'a folder/tabs.c'; do
        succeeds probec explain --insns -x "$PROGRAM" "$file"
        diff clean out
    done
}

test_bad_inputs_are_refused() {
    head -c 500 "$ROOT/tests/samples/object-v1.o" >cut.o
    refuses 'damaged or cut short' probec explain cut.o
    sed 's/"version":1/"version":9/' "$ROOT/tests/samples/object-v1.o" >future.o
    refuses 'format version 9' probec explain future.o
    refuses 'not a BPF object' probec explain "$PROGRAM"
    refuses 'larger than the limit' probec compile /dev/zero -o zero.o
    refuses "cannot open 'absent.c'" probec explain absent.c
    : >empty.c
    refuses 'has no handler' probec explain empty.c
    refuses 'not an ELF file' probec explain -k empty.c vfs_read
}

test_bad_usage_exits_with_2() {
    for arguments in '' frobnicate run 'run -e f --max-events 0' 'run -e f -p 1 -- true' 'compile a.c'; do
        read -ra words <<<"$arguments"
        exits 2 probec "${words[@]}"
        says --help
    done
}

test_only_compiling_loads_llvm() {
    succeeds env LD_DEBUG=files probec explain -k "$KERNEL" "$ROOT/tests/samples/object-v1.o"
    never_says libLLVM
    never_says libprobec-clang
    succeeds env LD_DEBUG=files probec explain -k "$KERNEL" "$ROOT/examples/setscheduler.c"
    says libprobec-clang
}

test_installed_copy_compiles_and_needs_no_root() {
    succeeds cmake --install "$BUILD" --prefix "$PWD/prefix"
    cp "$PROGRAM" .
    script <<<'SEC("m=measure n") int h(void *ctx) { return 1; }'
    succeeds setpriv --reuid=65534 prefix/bin/probec explain -x ./program script.c
    prints '(s16)%dx'
}
