# shellcheck shell=bash
# On a kernel that is older than probec can use.

test_each_command_that_traces_names_the_kernel_that_it_needs() {
    local command
    for command in "run $EXAMPLE" 'run -e sched:sched_switch' trace 'snoop vfs_read' why; do
        # shellcheck disable=SC2086 # the command's words
        refuses 'needs Linux 5.15 or later' probec $command -- true
    done
    kernel_is_clean
}

test_doctor_fails_and_explain_still_works() {
    exits 1 probec doctor
    prints 'is older than 5.15'
    succeeds probec explain 'vfs_read count'
}
