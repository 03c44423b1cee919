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
