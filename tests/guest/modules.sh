# shellcheck shell=bash
# The cases in fixtures/module/probec_cases.c.

RUN_CALLS='echo calls >/sys/module/probec_cases/parameters/run'

load_module() {
    [ -d /sys/module/probec_cases ] || insmod "$MODULE"
}

unload_module() {
    [ ! -d /sys/module/probec_cases ] || rmmod probec_cases
}

# Traces one run of the cases, on CPU 1.
trace_calls() {
    load_module
    succeeds probec run -m "$MODULE" "$@" -- taskset -c 1 sh -c "$RUN_CALLS"
}

test_function_inlined_twice_and_called_through_a_pointer() {
    trace_calls -e 'both_ways x'
    events 'both_ways(x: 11)' 'both_ways(x: 22)' 'both_ways(x: 33)'
    succeeds probec explain --json -m "$MODULE" 'both_ways x'
    json 'map(.args[0].location) | unique | length' "$(by_processor 3 2)"
}

test_clone_that_dropped_a_parameter() {
    trace_calls --json -e "cloned \$params"
    json 'map([(.site | test("cloned\\.(isra|constprop)")), .args.b, .args.unused])' '[[true,7,null]]'
}

test_cold_path_fires_once() {
    trace_calls -e 'has_cold_path rare'
    events 'has_cold_path(rare: 1)'
    # Only GCC, and only on x86-64, moves the path out of its function.
    [[ $(uname -m) = aarch64 || $(</proc/version) = *clang* ]] || grep -q has_cold_path.cold /proc/kallsyms
}

test_arguments_on_the_stack_and_structs_by_value() {
    trace_calls -e 'eight g h' -e 'by_value s.x s.y z s'
    events 'eight(g: 7, h: 8)' 'by_value(x: 5, y: 6, z: 7, s: {x: 5, y: 6})'
}

test_bitfields_anonymous_members_strings_and_arrays() {
    trace_calls -e 'takes_mixed m->a m->b m->c m->inner m->name m->label:string m->numbers m->numbers[1]:x8 m->colour m->ready'
    events 'takes_mixed(a: 1, b: 2, c: -1, inner: 99, name: "a name", label: "a\nlabel", numbers: [4, -5, 6], numbers_2: 0xfb, colour: GREEN, ready: true)'
}

test_handler_gets_copies_and_a_negative_result() {
    script <<'C'
struct point { long x, y; };
SEC("copies=by_value s z")
int copies(void *ctx, int err, const struct point *s, int z) { return s->x == 5 && s->y == 6 && z == 7; }
SEC("text=takes_mixed m->label:string m->numbers")
int text(void *ctx, int err, const char *label, const int *numbers) { return label[2] == 'l' && numbers[1] == -5; }
SEC("positive=fails%return $retval")
int positive(void *ctx, int err, long ret) { return ret > 0; }
SEC("result=fails%return $retval attempt before=*out after=*out@return")
int result(void *ctx, int err, long ret) { return ret == -11; }
C
    trace_calls script.c
    events 'copies(s: {x: 5, y: 6}, z: 7)' 'text(label: "a\nlabel", numbers: [4, -5, 6])' \
        'result__return(retval: -11, attempt: 3, before: 0, after: 30)'
}

test_per_cpu_variable_and_file_static() {
    unload_module
    trace_calls -e 'on_this_cpu per_cpu_value module_static overflowuid'
    events "on_this_cpu(per_cpu_value: 101, module_static: 1234, overflowuid: $(cat /proc/sys/kernel/overflowuid))"
}

test_line_by_number_and_by_pattern_with_nested_locals() {
    local expected=('line(i: 0, square: 0, total: 0)' 'line(i: 1, square: 1, total: 0)' 'line(i: 2, square: 4, total: 1)')
    for point in "probec_cases.c:$(line_of module/probec_cases.c 'the probed line')" 'sums;sink=square*'; do
        trace_calls -e "line=$point i square total"
        events "${expected[@]}"
    done
}

test_200_blocked_threads_are_printed_or_reported_as_missed() {
    load_module
    succeeds probec run --json -a -m "$MODULE" -e "blocks%return number \$retval" \
        -e "blocks_in_tail_call%return number \$retval" -- sh -c 'echo threads >/sys/module/probec_cases/parameters/run'
    json 'map(select(.probe == "blocks__return") | .args.retval) | sort == [range(200)]' true
    json 'all(.args.number == .args.retval)' true
    equal $(($(grep -c blocks_in_tail_call__return out) + $(counted_by 'missed the return of'))) 200
}

test_compressed_module_is_found_without_being_named() {
    load_module
    for suffix in xz zst; do
        succeeds unshare --mount sh -ec "
            mount -t tmpfs none /lib/modules
            mkdir -p /lib/modules/$(uname -r)/extra
            cp $MODULE.$suffix /lib/modules/$(uname -r)/extra
            probec run -e 'both_ways x' -- sh -c '$RUN_CALLS'"
        events 'both_ways(x: '{11,22,33}')'
    done
}

test_compressed_module_is_armed_as_it_loads_and_again_when_reloaded() {
    unload_module
    start_tracing -m "$MODULE.zst" -e 'on_this_cpu module_static'
    says 'before its init code'
    for _ in 1 2; do
        insmod "$MODULE"
        sh -c "$RUN_CALLS; $RUN_CALLS"
        unload_module
    done
    stop_tracing
    events 'on_this_cpu(module_static: '{1234,1235,1234,1235}')'
}

armed_times() { [ "$(grep -c 'armed 1 site' err)" = "$1" ]; }

# A per-CPU variable has no section to find it by.
test_site_that_needs_a_modules_per_cpu_variable_is_armed_after_each_load() {
    unload_module
    start_tracing -m "$MODULE" -e 'on_this_cpu per_cpu_value'
    says 'too late for its init code'
    for round in 1 2; do
        insmod "$MODULE"
        eventually armed_times "$round"
        taskset -c 1 sh -c "$RUN_CALLS"
        unload_module
    done
    stop_tracing
    events 'on_this_cpu(per_cpu_value: '{101,101}')'
}

test_function_that_a_live_patch_replaced_gets_a_warning() {
    local patch=${MODULE%/*}/probec_live.ko
    insmod "$patch"
    eventually grep -q patched /proc/version
    succeeds probec run -e 'old=version_proc_show%return' -e "module=$patch;new=show_patched" -- cat /proc/version
    echo 0 >/sys/kernel/livepatch/probec_live/enabled
    eventually test ! -e /sys/kernel/livepatch/probec_live
    eventually rmmod probec_live
    says 'old__return: the live patch probec_live has replaced version_proc_show'
    never_says 'new: the live patch'
    prints ' new()'
}
