# shellcheck shell=bash
# Variables that DWARF does not locate at a line, and that are recovered from their assignments.

test_dead_variable_has_a_keeper_after_each_assignment_that_reaches_the_line() {
    builds gcc <<'C'
long next(void);
__attribute__((noipa)) long next(void) { return total++; }
void chooses(int wanted) {
    long latest = 7;
    use(0);
    use(0); // only the first
    if (wanted) {
        latest = next();
        use((void*)latest);
    }
    use(0);
    use(0); // either
    latest = next();
    use((void*)latest);
    use(0); // only the last
}
C
    comes_from 'only the first' latest 7
    comes_from 'either' latest 'kept(7, or R)'
    comes_from 'only the last' latest 'kept(R)'
}

test_variable_that_the_code_never_has_is_computed_where_the_source_assigns_it() {
    builds gcc <<'C'
extern char _end[]; // GCC describes no value that has another file's address in it
void computes(long* from, int which) {
    char* fixed = _end + 3;
    char* chosen = _end + from[1];
    use(0);
    from[1] = which;
    use(0); // the line
}
C
    succeeds probec explain --json -x program "main.c:$(line_with 'the line') fixed end=&_end chosen"
    json '.[0].args[:2] | map(.location | ltrimstr("%ip+") | tonumber) | .[0] - .[1]' 3
    json '.[0].args[2].location | test("^kept.*user64.%di[+]8. at computes[+]0")' true
}

test_first_value_is_not_kept_past_an_assignment_that_a_header_hides_or_that_left_no_marker() {
    cat >macros.h <<'C'
#define COUNTS() (total += 1)
#define RESETS() (hidden = from[3])
C
    builds gcc <<'C'
#include "macros.h"
void hides(long* from) {
    long plain = from[0];
    long hidden = from[1];
    long step = from[2];
    long twice = 1, other = twice = from[4];
    use(0);
    COUNTS();
    RESETS();
    if (total)
        step = 3;
    use(0);
    use(0); // the line
}
C
    comes_from 'the line' plain 'kept(user64[R])'
    comes_from 'the line' hidden 'kept(user64[kept(R)+24])'
    comes_from 'the line' step none
    comes_from 'the line' twice 'kept(user64[R+32])'
}

test_variable_whose_address_is_taken_is_kept_only_until_then() {
    builds gcc <<'C'
static inline __attribute__((always_inline)) void steps(long* count) { *count += total; }
void lends(long* from) {
    long lent;
    use(0); // before it is assigned
    lent = from[0];
    use(0);
    use(0); // before it is lent
    long* alias = &lent;
    use(0);
    steps(alias);
    use(0);
    use(0); // after the callee
}
C
    reads 'before it is assigned' 'lent?' not_assigned_yet
    comes_from 'before it is lent' lent 'kept(user64[kept(R)])'
    succeeds probec explain --json -x program "main.c:$(line_with 'after the callee') lent?"
    json '.[0].args[0].location | . == null or contains("%ip")' true # it is unknown, or has the total
}

test_value_from_before_a_loop_is_not_given_for_its_later_turns() {
    builds gcc -fPIC <<'C'
int fails(long number) { return total++ & number; }
void polls(struct state* own, int turns) {
    int error = 0;
    for (int i = 0; i < turns; i++) {
        if ((error = fails(turns))) { /* at the top */
            own = (struct state*)own->other;
            continue;
        }
        own->count = 0;
    }
    total = error;
}
C
    succeeds probec explain --json -x program "main.c:$(line_with 'at the top') error?"
    json 'map(.args[0].location == "0")' '[false]'
}

test_dead_variable_is_not_given_its_value_from_before_a_branch_without_code() {
    builds gcc <<'C'
void sets(struct state* own, int kind, long amount) {
    long count = amount;
    if (own->other == 3)
        count = kind;
    own->count = kind; /* after the branch */
}
C
    reads 'after the branch' 'count?' no_longer_read
}
