# shellcheck shell=bash

EXAMPLE=$ROOT/examples/setscheduler.c
MODULE=$FIXTURES/$(uname -r)/probec_cases.ko
export EXAMPLE MODULE

kernel_is_clean() {
    [ -z "$(bpftool prog show && bpftool link show && cat /sys/kernel/debug/kprobes/list \
        /sys/kernel/tracing/{kprobe_events,uprobe_events,enabled_functions})" ]
}

# Runs a shell command on a machine that seems to have no debug package.
without_debug_info() {
    exits "$1" unshare --mount sh -c "mount -t tmpfs none /usr/lib/debug && $2"
}
