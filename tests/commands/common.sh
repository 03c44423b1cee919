# shellcheck shell=bash
# These cases load nothing into the kernel that they run on.

image_of() { "$ROOT/scripts/kernel" --image "$1"; }

KERNEL=$(image_of 6.1)
PROGRAM=$FIXTURES/gcc/program
export KERNEL PROGRAM
