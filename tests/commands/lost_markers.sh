# shellcheck shell=bash
# Markers that GCC has moved past their test, or dropped from a path.

test_second_of_two_merged_tests_fires_only_if_the_first_lets_it() {
    builds gcc -fPIC <<'C'
int fails(long number) { return total++ & number; }
int checks(struct state* own, long amount) {
    if (fails(1))
        return 0;
    if (amount == 3) /* after a call's test */
        return 0;
    if (!own)
        return 0;
    if (amount == 7) /* after a plain test */
        return 0;
    use(own);
    return 1;
}
C
    local text
    for text in "a call's test" 'a plain test'; do
        succeeds probec explain --json -x program "main.c:$(line_with "$text")"
        json 'map(.unsure_code // (.guard != null)) | . == ["test_removed"] or . == [true]' true
    done
}

test_loop_that_has_no_turns_left_is_reported() {
    builds gcc <<'C'
void sets(int turns) {
    for (int i = 0; i < turns; i++)
        total = turns; /* in each turn */
    use(0);
}
C
    succeeds probec explain --json -x program "main.c:$(line_with 'in each turn')"
    json 'any(.skipped_code == "line_marker_lost")' true
}

test_path_that_knows_how_a_test_ends_gets_a_stand_in_for_it() {
    builds gcc <<'C'
static inline struct state* find(struct state* all, int index) {
    if (index > 100)
        return 0;
    return (struct state*)all[index].other;
}
long count_of(struct state* all, int index) {
    struct state* own = find(all, index);
    if (!own) /* the test */
        return -2; /* its outcome */
    use(own);
    return own->count;
}
C
    line_has 'the test' 'stand_in sure'
    line_has 'its outcome' 'stand_in stand_in'
    succeeds probec explain --json -x program "main.c:$(line_with 'the test') own? index"
    json 'map(select(.stand_in) | .args | map(.location))' '[[null,"(s32)%si"]]'
}

test_loop_keeps_its_line_and_its_sum_if_only_the_return_after_it_is_lost() {
    builds gcc <<'C'
long sums(int count) {
    long sum = 0;
    for (int i = 0; i < count; i++) {
        *(volatile long*)&total = i; /* in the loop */
        sum += (long)i * i;
    }
    return sum;
}
C
    line_has 'in the loop' sure
    comes_from 'in the loop' sum R
}

test_turn_of_an_endless_loop_is_no_path_past_what_follows_it() {
    builds gcc <<'C'
void waits(struct state* own) {
    for (;;) {
        use(own); /* first in the loop */
        if (own->low)
            break;
        use(0);
    }
    use(&total); /* after the loop */
}
C
    line_has 'first in the loop' sure
    line_has 'after the loop' sure
}

test_source_shows_that_every_path_passes_a_marker_at_a_label() {
    builds gcc -fPIC <<'C'
int fails(long number) { return total++ & number; }
void joins(struct state* own, int kind) {
    long sum = kind;
    if (fails(1))
        goto out;
    use(own);
    sum = fails(2);
out:
    sum += own->count; /* at the label */
    use((void*)sum); /* after that */
    use(0);
}
C
    line_has 'at the label' sure
    line_has 'after that' sure
}

test_line_is_known_to_be_in_a_call_whose_entry_was_copied() {
    builds gcc <<'C'
static inline void release(struct state* own) {
    if (__builtin_expect(--own->count == 0, 0)) {
        use(own); /* in the branch */
        use(&own->low);
        use(&own->high);
        use(&total);
        use(0);
    }
}
static void drop(struct state* own) { release(own); }
void drops(struct state* own) {
    drop(own + 1);
    drop(own);
}
C
    line_has 'in the branch' 'sure sure'
}

test_goto_in_unoptimised_code_is_probed_where_a_break_joins_it() {
    cat >main.c <<'C'
int main(int count, char** words) {
    if (count > 9) {
        count = 9;
        goto out;
    }
    for (int i = 0; i < count; i++) {
        if (words[i][0] == '-') {
            count = i;
            break;
        }
        if (words[i][0] == '+') {
            count = -i;
            break;
        }
    }
    goto out; /* after the loop */
unused:
    main(0, 0);
out:
    return count;
}
C
    gcc -g main.c -o program
    succeeds probec explain --json -x program "main.c:$(line_with 'after the loop')"
    json 'map(.address)' "[\"0x$(objdump -d program | awk '/<main>:/ { own = 1 } own && /\tnop$/ { print $1; exit }' | tr -d :)\"]"
}

test_each_copy_of_a_cleanup_function_that_a_macro_defines_is_sure() {
    builds gcc <<'C'
#define LOCK_CLASS(name) \
    static inline void name##_leave(void** own) { use(*own); } \
    static inline void* name##_enter(void* own) { use(own); return own; }
LOCK_CLASS(lock)
void guarded(struct state* own) {
    void* held __attribute__((cleanup(lock_leave))) = lock_enter(&total);
    if (__builtin_expect(own->count, 0))
        use(own + 1);
    else
        own->other = total;
}
C
    succeeds probec explain --json -x program lock_leave
    json 'map(.skipped_code // .unsure_code)' '[null,null]'
    (($(objdump -d program | awk '/<guarded>:/, /^$/' | grep -c 'jmp.*<use>') == 2))
}

test_call_in_a_loop_that_has_no_turns_left_is_reported() {
    builds gcc <<'C'
static inline int is_odd(const struct state* own) { return own->count & 1; }
int checks(struct state* own, int turns) {
    for (int i = 0; i < turns; i++)
        if (is_odd(own))
            return -3;
    use(own);
    return is_odd(own + 1);
}
C
    succeeds probec explain --json -x program is_odd
    json 'map(select(.skipped_code == "line_marker_lost").line)' "[$(line_with 'if (is_odd')]"
}

test_turn_of_a_loop_is_no_path_around_the_call_after_it() {
    builds gcc <<'C'
static inline void finishes(struct state* own) { use(&own->other); }
void retries(struct state* volatile* place) {
    struct state* own;
    for (;;) {
        own = *place;
        if (!own)
            break;
        use(own);
        if (__builtin_expect(own == *place, 1))
            break;
        use(0);
    }
    finishes(own);
}
void spins(volatile long* flag, struct state* own) {
    total = 1;
    do
        use(0);
    while (*flag);
    finishes(own);
}
C
    succeeds probec explain --json -x program finishes
    json 'map(.skipped_code // .unsure_code) | unique' '[null]'
}

test_else_after_a_directive_is_a_branch() {
    builds gcc <<'C'
static inline void notes(struct state* own) { use(&own->other); }
void chooses(struct state* own, int kind) {
    total = kind;
    if (kind == 1) {
        own->high = 1;
    }
#ifndef LEFT_OUT
    else if (kind == 2) {
        own->low = 1;
        notes(own); /* in the branch */
    }
#endif
    use(0);
}
C
    line_has 'in the branch' sure
    succeeds probec explain --json -x program notes
    json 'map(.skipped_code // .unsure_code)' '[null]'
}

test_loop_up_to_a_constant_argument_has_lost_no_turn() {
    builds gcc <<'C'
static inline void marks(int bit) { total |= 1L << bit; }
static inline void marks_first(int count) {
    for (int i = 0; i < count; i++)
        marks(i);
}
void once(void) { marks_first(1); }
C
    succeeds probec explain --json -x program marks
    json 'map(.skipped_code)' '[null]'
}

test_jump_that_the_kernel_patches_may_also_fall_through() {
    builds gcc <<'C'
void tests_feature(struct state* own) {
    use(0);
    total = 1; /* before the test */
    asm goto("jmp 1f\n.pushsection .altinstr_aux, \"ax\"\n"
             "1: test %%edi, %%edi; jnz %l[has]; jmp %l[lacks]\n.popsection" ::: "cc" : has, lacks);
    use(own);
has:
    own->low = 1;
lacks:
    own->high = 1; /* after it */
}
C
    line_has 'before the test' sure
    line_has 'after it' sure
}
