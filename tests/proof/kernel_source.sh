# shellcheck shell=bash
# What explain finds with a kernel's source and headers. The addresses are checked against nm's.

explain_with_source() {
    IMAGE=$("$ROOT/scripts/kernel" --image 6.1) TREE=$("$ROOT/scripts/kernel-source" 6.1)
    succeeds probec explain --json -k "$IMAGE" -m vmlinux --source "$TREE" "$1"
}

# FILE TEXT SYMBOL: each call on the line with that text has the symbol's address as its argument.
calls_pass() {
    local line address
    line=$(grep -nF -m1 "$2" "$TREE/$1" | cut -d: -f1)
    address=$(nm "$IMAGE" | awk -v name="$3" '$3 == name { print $1 }')
    json "map(select(.file == \"$1\" and .line == $line and .skipped == null).args[0].location) | unique" "[\"address(0x$address)\"]"
}

test_argument_is_read_through_the_kernels_macros() {
    explain_with_source 'cpumask_test_cpu cpumask'
    calls_pass include/linux/cpumask.h 'return cpumask_test_cpu(cpu, cpu_online_mask)' __cpu_online_mask
    calls_pass include/linux/cpumask.h 'return cpumask_test_cpu(cpu, cpu_possible_mask)' __cpu_possible_mask
}

test_argument_may_be_a_function() {
    explain_with_source 'kref_put release'
    calls_pass security/apparmor/include/label.h 'kref_put(&l->count' aa_label_kref
}

test_call_that_a_part_resumes_is_not_entered_again() {
    explain_with_source seq_buf_clear
    json 'length > 20 and all(.unsure_code != "no_markers")' true
}

test_call_without_a_marker_is_sure_if_one_inside_it_runs_as_often() {
    explain_with_source task_sigpending
    json '(map(select(.unsure_code)) | length) < length / 5' true
}

test_test_of_a_processor_feature_does_not_end_the_function() {
    explain_with_source kaslr_offset
    json 'map(select(.symbol == "arch_crash_save_vmcoreinfo") | .skipped_code)' '[null]'
}

test_argument_is_read_in_a_function_that_a_macro_defines() {
    explain_with_source 'static_key_false@kernel/fork.c key'
    local tracepoint
    tracepoint=0x$(nm "$IMAGE" | awk '$3 == "__tracepoint_sched_process_fork" { print $1 }')
    json 'map(select(.symbol == "kernel_clone").args[0].location)' "[\"address($(printf '%#x' $((tracepoint + 8))))\"]"
}
