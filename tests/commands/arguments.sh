# shellcheck shell=bash
# Parameters that are recovered from the arguments in the caller's source. GCC locates no value that
# has the address of another file's symbol in it, so each argument here is a distance from `table`.

# Builds main.c, whose calls of takes() are the standard input. The arguments go to GCC.
build_calls() {
    cat >main.c <<C
#include "macros.h"
extern char table[];
volatile long sink;
static inline __attribute__((always_inline)) char* takes(char* base, char* place) { sink = 1; return base; }
int main(int count, char** words) {
$(cat)
    return 0;
}
C
    echo 'char table[100];' >table.c
    gcc -O2 -g "$@" main.c table.c -o program
}

# The distances that explain gives for the calls, in the order of the source.
distances_are() {
    succeeds probec explain --json -x ./program 'takes base? place?'
    json 'sort_by(.line) | map(.args | map(.location | if . then capture("(?<n>[-+][0-9]+)$").n | tonumber else . end) | if .[1] then .[1] - .[0] else null end)' "$1"
}

test_argument_is_read_through_macros_casts_and_types() {
    cat >macros.h <<'C'
#include <stddef.h>
#include "more.h"
struct outer { long first; struct { short a, b[4]; } inner; };
enum { SIX = 6 };
#define AT(n) takes(table, table + (n))
#define INNER(p) (&((struct outer*)(p))->inner)
C
    printf '#pragma once\r\n#define WORD(n) \\\r\n ((n) / (8 * sizeof(long)))\r\n' >more.h
    build_calls <<'C'
    AT(3);
    AT(WORD(130));
    takes(table, (char*)&INNER(table)->b[2]);
    takes(table, (char*)((const unsigned long*)table + SIX));
    AT(__builtin_offsetof(struct outer, inner.b));
    AT(-1u >> 28);
    AT(sizeof(typeof(*words)) + (unsigned char)257);
C
    distances_are '[3,2,14,48,10,15,9]'
}

test_argument_is_read_through_inline_functions_and_blocks_that_only_compute() {
    cat >macros.h <<'C'
extern volatile long sink;
#define INLINE static inline __attribute__((always_inline))
#define LARGER(a, b) ({ __auto_type one = (a); const typeof(b) other = (b); one > other ? one : other; })
#define EITHER(p) _Generic((p), const char*: (const char*)(p) + 2, default: (char*)(p) + 2)
#define DIFFERENT(p) _Generic((p), int*: (char*)(p) + 1, default: (char*)(p) + 2)
INLINE char* past(char* table, unsigned char count) {
    const int twice = 2 * count;
    sink = 2;
    return table + twice;
}
INLINE char* changes(char* from) {
    sink = 3;
    from++;
    return from;
}
INLINE char* may_leave(char* from) {
    if (sink)
        return from + 1;
    return from;
}
C
    build_calls <<'C'
    takes(table, past(table + 1, 257));
    takes(table, table + LARGER(4, LARGER(9, 5)));
    takes(table, (char*)EITHER(table + 0));
    takes(table, table + __builtin_bswap16(0x700));
    takes(table, DIFFERENT(table + 0));
    takes(table, changes(table));
    takes(table, may_leave(table));
C
    distances_are '[3,9,2,7,null,null,null]'
}

test_macro_has_the_definition_of_its_line() {
    cat >macros.h <<'C'
#define WIDE 1
#if WIDE && !defined(__clang__)
#define STEP 8
#else
#define STEP 4
#endif
/*
#define STEP 5
*/
C
    build_calls <<'C'
    takes(table, table + STEP);
#undef STEP
#define STEP 9
    takes(table, table + STEP);
C
    distances_are '[8,9]'
}

test_macro_that_the_compilers_flags_may_have_chosen_gives_no_value() {
    cat >macros.h <<'C'
#include <stdlib.h>
#ifndef GIVEN
#define GIVEN 1
#endif
#ifdef FAST
#define CHOSEN 2
#define EITHER(n) takes(table, table + (n))
#else
#define CHOSEN 3
#define EITHER(n) (sink = 0, takes(table, table + 1 * (n)))
#endif
C
    build_calls -DGIVEN=7 -DFAST <<'C'
    takes(table, table + GIVEN);
    takes(table, table + CHOSEN);
    EITHER(4);
C
    distances_are '[null,null,4]'
}

test_macro_that_was_edited_after_the_build_gives_no_value() {
    echo '#define STEP 8' >macros.h
    build_calls <<<'    takes(table, table + STEP);'
    distances_are '[8]'
    echo '#define STEP 9' >macros.h
    distances_are '[null]'
}

test_argument_that_is_nested_very_deeply_gives_no_value() {
    echo >macros.h
    build_calls <<<"    takes(table, table + $(printf '(%.0s' {1..5000})1$(printf ')%.0s' {1..5000}));"
    distances_are '[null]'
}

test_result_of_an_inlined_call_may_be_an_errno_or_a_macro() {
    cat >main.c <<'C'
#include <errno.h>
#define TWICE(n) (2 * (n))
volatile long sink;
static inline int refuses_it(void) {
    sink = 1;
    return -E2BIG;
}
static inline int doubles(void) {
    sink = 2;
    return TWICE(21);
}
int main(void) {
    sink = refuses_it();
    sink = doubles();
}
C
    gcc -O2 -g main.c -o program
    succeeds probec explain -x ./program -e "refuses_it%return \$retval" -e "doubles%return \$retval"
    grep -q '(s32)kept(0xfffffff9 at ' out
    grep -q '(s32)kept(42 at ' out
}

test_programs_get_current_is_not_taken_for_the_kernels() {
    echo 'static inline long get_current(void) { return 2; }' >macros.h
    build_calls <<<$'    long current = 1;\n    takes(table, table + get_current());'
    succeeds probec explain --json -x ./program 'takes base place?'
    json '.[0].args | map(.location | ltrimstr("%ip+") | tonumber) | .[1] - .[0]' 2
}

test_calls_that_share_a_place_must_have_the_same_argument() {
    cat >macros.h <<'C'
#define BOTH(m, n) (takes(table, table + (m)), takes(table, table + (n)))
#define HIDES(n) ({ int count = sink; takes(table, table + count); })
C
    build_calls <<'C'
    BOTH(1, 2);
    BOTH(5, 5);
    takes(takes(table, table + 6), table + 7);
    HIDES(1);
C
    distances_are '[null,null,5,5,null,null,null]'
}

test_string_literal_that_no_code_needs_is_read_from_the_debug_info() {
    builds gcc <<'C'
static inline __attribute__((always_inline)) void names(const char* name) { use(&total); }
void calls(void) { names("lock"); }
C
    succeeds probec explain --json -x program 'names text=name:string name?'
    json 'map(.args | map([.name, .type, .location != null]))' \
        '[[["text","char[5]",true],["name","const char *",false],["*name","char[5]",true]]]'
}
