# shellcheck shell=bash
# These cases load nothing into the kernel that they run on.

image_of() { echo "$("$ROOT/scripts/kernel" "$1")"/usr/lib/debug/boot/vmlinux-*; }

KERNEL=$(image_of 6.1)
PROGRAM=$FIXTURES/gcc/program
export KERNEL PROGRAM
