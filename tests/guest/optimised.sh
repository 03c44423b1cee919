# shellcheck shell=bash
# Places and values that optimised code hides: run_optimised in fixtures/module/probec_cases.c.

trace_optimised() {
    load_module
    succeeds probec run -m "$MODULE" "$@" -- sh -c 'echo optimised >/sys/module/probec_cases/parameters/run'
}

case_line() { echo "probec_cases.c:$(line_of module/probec_cases.c "$1")"; }

test_lines_at_static_branches_fire_once_whether_those_are_on_or_off() {
    trace_optimised -e "tested=$(case_line 'branch after a test') level" -e "called=$(case_line 'branch after a call') level"
    events 'tested(level: 2)' 'called(level: 2)' 'called(level: 1)' 'tested(level: 2)' 'called(level: 2)' 'called(level: 1)'
}

test_values_that_are_gone_are_kept_by_a_second_probe() {
    local spec
    spec="gone=$(case_line 'all three are gone') first second sum"
    succeeds probec explain -m "$MODULE" "$spec"
    grep -q 'kept(.* at forgets+' out
    trace_optimised -e "$spec"
    events 'gone(first: 7, second: 11, sum: 107)'
    script <<<"SEC(\"$spec\") int h(void *ctx, int err, long a, int b, long c) { return !err && a + b + c == 125; }"
    succeeds probec compile --resolve -m "$MODULE" script.c -o script.o
    trace_optimised script.o
    events 'gone(first: 7, second: 11, sum: 107)'
}

test_variable_is_kept_at_each_of_its_assignments() {
    local spec
    spec="gone=$(case_line 'the latest is gone') unused latest"
    succeeds probec explain -m "$MODULE" "$spec"
    grep -q 'latest .*kept(.*, or ' out
    trace_optimised -e "$spec"
    events 'gone(unused: 11, latest: -1)' 'gone(unused: 11, latest: 2)' 'gone(unused: 11, latest: 2)' 'gone(unused: 11, latest: 6)'
}

test_inlined_call_that_begins_with_a_loop_its_return_and_a_label() {
    trace_optimised -e 'counts_down left' -e "validates%return size \$retval" -e 'cleans_up:failed size'
    events 'counts_down(left: 2)' 'validates__return(size: 2, retval: 2)' 'counts_down(left: 3)' \
        'validates__return(size: 3, retval: -7)' 'cleans_up(size: 3)'
    refuses 'it has failed' probec run -m "$MODULE" -e cleans_up:out -- true
}

test_calls_and_lines_that_left_no_code_fire_as_the_source_runs_them() {
    trace_optimised -e 'as_failure error'
    events 'as_failure(error: -14)' 'as_failure(error: -14)' 'as_failure(error: -22)' 'as_failure(error: -14)' 'as_failure(error: -7)'
    trace_optimised -e "big=$(case_line 'that only computes') key" -e "odd=$(case_line 'test that calls') key" \
        -e "stored=$(case_line '/* after a store') key" -e "other=$(case_line 'in no other case') key"
    events 'odd(key: 3)' 'stored(key: 4)' 'odd(key: 5)' 'other(key: 6)' 'odd(key: 7)' 'big(key: 8)'
}

test_pointer_to_a_variable_in_a_register_shows_its_target() {
    trace_optimised --json -e "adds_to \$params"
    json 'map(.args | [.sum, ."*sum", .step])' '[[null,7,2],[null,9,3]]'
}

test_function_without_an_ftrace_site_gets_a_breakpoint_or_its_calls() {
    trace_optimised -e 'untraceable a g'
    events 'untraceable(a: 1, g: 10)' 'untraceable(a: 2, g: 20)'
    trace_optimised -e 'breakpoints=no;untraceable a g' -e "untraceable%return g \$retval"
    events 'untraceable(a: 1, g: 10)' 'untraceable__return(g: 10, retval: 11)'
    says 'calls through a pointer'
    refuses 'none is free' probec run -m "$MODULE" -e{a,b,c,d,e}=untraceable -- true
    eventually kernel_is_clean
}

# Removing a module's files from sysfs calls it. QEMU sets the resume flag on an interrupt, so it
# skips a breakpoint if one comes just before. That is rare, unless a kprobe on the call delays it.
test_kernels_rb_erase_is_seen_by_a_breakpoint_as_at_its_calls() {
    local calls
    load_module
    succeeds probec run --json -m vmlinux -e 'breakpoints=no;rb_erase node' -- rmmod probec_cases
    calls=$(grep -cE '"site":"(__)?kernfs_' out)
    load_module
    succeeds probec run --json --max-stack 8 -m vmlinux -e 'rb_erase node' -- rmmod probec_cases
    json "map(select(.stack | map(select(.inlined | not))[1].symbol // \"\" | test(\"^(__)?kernfs_\"))) | length <= $calls and length >= 0.8 * $calls and length > 5" true
    json 'map(.stack | map(select(.inlined | not))[0] | [.symbol, .offset]) | unique' '[["rb_erase",0]]'
}

test_init_code_and_first_calls_are_seen_at_each_load() {
    unload_module
    succeeds probec run -m "$MODULE" -e "init=$(case_line 'in the init code') module_static" -e 'moves x' -e "start_cases%return \$retval" -- \
        sh -c "insmod $MODULE; rmmod probec_cases; insmod $MODULE"
    local each=('init(module_static: 1234)' 'moves(x: 1234)' 'start_cases__return(retval: 0)')
    events "${each[@]}" "${each[@]}"
    eventually kernel_is_clean
    refuses 'unload the module' probec run -m "$MODULE" -e start_cases
}

test_init_code_of_an_odd_size_does_not_crash_the_kernel() {
    local odd=${MODULE%/*}/probec_odd.ko
    succeeds probec run -m "$odd" -e "back=start_odd%return \$retval" -- insmod "$odd"
    events 'back__return(retval: 0)'
    eventually kernel_is_clean
    rmmod probec_odd
    if [[ $(uname -rm) = 6.12.*x86_64 ]]; then
        refuses 'this kernel would crash' probec run -m "$odd" -e start_odd:2 -- true
    else
        succeeds probec run --json -m "$odd" -e start_odd:2 -- insmod "$odd"
        json length 1
        rmmod probec_odd
    fi
}

test_early_probes_are_removed_after_kill_9_and_spare_another_build() {
    unload_module
    start_tracing -m "$MODULE" -e start_cases
    grep -qE 'probec_cases:(start_cases|init_module)' /sys/kernel/tracing/kprobe_events
    pkill -9 probec
    eventually kernel_is_clean
    # The same code under another build ID.
    objcopy --dump-section .note.gnu.build-id=note "$MODULE" /dev/null
    { head -c 16 note && printf '%020d' 0; } >other
    objcopy --update-section .note.gnu.build-id=other "$MODULE" probec_cases.ko
    succeeds probec run -m "$MODULE" -e start_cases -- insmod probec_cases.ko
    events
    unload_module
}
