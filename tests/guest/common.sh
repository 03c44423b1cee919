# shellcheck shell=bash

EXAMPLE=$ROOT/examples/setscheduler.c
MODULE=$FIXTURES/$(uname -r)/probec_cases.ko
COMPILED=$BUILD/tests/for-guest/$(uname -r)
# The folder with the kernel's debug info, its image there, and what its source files' paths begin with.
DEBUG_INFO=/usr/lib/debug VMLINUX=/usr/lib/debug/boot/vmlinux-$(uname -r) KERNEL_SOURCE=''
if [ ! -e "$VMLINUX" ]; then
    DEBUG_INFO=/lib/modules/$(uname -r)/build/
    VMLINUX=${DEBUG_INFO}vmlinux KERNEL_SOURCE=$(realpath "${DEBUG_INFO}source")/
fi
# The prefix of the system calls' functions, and the registers of a function's first three arguments and its result.
SYS=__x64_sys_ REGISTERS=(di si dx) RESULT=ax
[ "$(uname -m)" = x86_64 ] || SYS=__arm64_sys_ REGISTERS=(x0 x1 x2) RESULT=x0
export EXAMPLE MODULE COMPILED KERNEL_SOURCE SYS REGISTERS RESULT

# These are used in conditions, where a failure stops nothing, so a tool's own failure has to end the case.
kernel_is_clean() {
    local left
    left=$(bpftool prog show && bpftool link show && cat /sys/kernel/debug/kprobes/list \
        /sys/kernel/tracing/{kprobe_events,uprobe_events,enabled_functions}) || fail 'cannot see what is in the kernel'
    [ -z "$left" ]
}

is_gone() {
    local status=0
    pgrep "$1" || status=$?
    ((status <= 1)) || fail 'cannot list the processes'
    ((status == 1))
}

# The number in a warning such as "lost 3 events", or 0 without one.
counted_by() { sed -n "s/.*$1 \([0-9]*\) .*/\1/p" err | grep . || echo 0; }

# Runs a shell command on a machine that seems to have no debug package.
without_debug_info() {
    exits "$1" unshare --mount sh -c "mount -t tmpfs none $DEBUG_INFO && $2"
}

# On arm64, a function's entry is past the nops that ftrace patches. This takes them out of the sites in `out`.
ignore_nops() { [ "$(uname -m)" = x86_64 ] || sed -Ei 's/("site":"[^"]*)[+](8|12)"/\1+0"/' out; }

# by_processor X86_64 ARM64: prints the one that is for this machine.
by_processor() { if [ "$(uname -m)" = x86_64 ]; then printf %s "$1"; else printf %s "$2"; fi; }

has_option() { zgrep -qsx "CONFIG_$1=y" /proc/config.gz || grep -qsx "CONFIG_$1=y" "/boot/config-$(uname -r)"; }

is_clangs() { grep -q 'clang version' /proc/version; }

# Most of Clang's lines are unsure. This takes that mark off the events in `out`.
ignore_clangs_doubts() { ! is_clangs || sed -i 's/ \[unsure\]//' out; }
