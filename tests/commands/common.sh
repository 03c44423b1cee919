# shellcheck shell=bash
# These cases load nothing into the kernel that they run on.

image_of() { "$ROOT/scripts/kernel" --image "$1"; }

KERNEL=$(image_of 6.1)
PROGRAM=$FIXTURES/gcc/program
export KERNEL PROGRAM

line_with() { grep -nF -- "$1" main.c | cut -d: -f1; }

# reads TEXT ARGUMENTS EXPECTED: at that line of main.c, each site's doubt or its first argument's lack.
reads() {
    succeeds probec explain --json -x program "main.c:$(line_with "$1") $2"
    json 'map(.unsure_code // .args[0].reason_code // "sure") | unique | join(" ")' "\"$3\""
}

# comes_from TEXT VARIABLE EXPECTED: its location there, without the keepers' places or registers' names.
comes_from() {
    succeeds probec explain --json -x program "main.c:$(line_with "$1") $2?"
    json 'map(.args[0].location // "none" | gsub(" at [a-z_.]+[+][0-9]+|[(]s32[)]"; "") | gsub("%[a-z0-9]+"; "R")) | unique | join(" ")' "\"$3\""
}

# builds COMPILER OPTION...: main.c is the standard input, after some declarations.
builds() {
    cat >main.c <<C
struct state { long count, other; char low, high; };
long total;
void use(void* any);
$(cat)
C
    echo 'void use(void* any) {} int main(void) { return 0; }' >use.c
    "$@" -O2 -g main.c use.c -o program
}

# line_has TEXT EXPECTED: what the sites of that line are.
line_has() {
    succeeds probec explain --json -x program "main.c:$(line_with "$1")"
    json 'map(.skipped_code // .unsure_code // if .stand_in then "stand_in" else "sure" end) | sort | join(" ")' "\"$2\""
}
