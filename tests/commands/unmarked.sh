# shellcheck shell=bash
# Clang's code, which has no markers.

test_clangs_line_that_only_computes_is_sure_by_the_tests_before_it() {
    builds "$LLVM_BIN/clang" <<'C'
void checks(struct state* own, int kind) {
    if (kind > 3) {
        if (own->count) { /* behind one test */
            if (own->other == 7) /* behind two */
                use(own);
            use(0);
        }
    }
}
C
    line_has 'behind one test' sure
    line_has 'behind two' sure
}

test_clangs_line_is_unsure_if_a_path_that_knows_its_outcome_skips_it() {
    builds "$LLVM_BIN/clang" <<'C'
int fails(struct state* own);
int checks(struct state* own, int kind) {
    long count = own->count;
    if (kind > 3 && (use(own), own->low))
        return -3;
    if (own->count == count) { /* known unless use() ran */
        use(0);
        return -2;
    }
    own->other = 1;
    return 0;
}
C
    line_has 'known unless' no_markers
}

test_clangs_call_stays_sure_if_two_others_of_its_function_were_merged() {
    builds "$LLVM_BIN/clang" <<'C'
static inline void sets(struct state* own, long count) {
    own->count = count;
    use(own);
}
void chooses(struct state* own, int kind) {
    sets(own, 1); /* on every path */
    if (kind) {
        use(&total);
        sets(own, 2);
    } else {
        total++;
        sets(own, 3);
    }
}
C
    succeeds probec explain --json -x program sets
    json "map(select(.line == $(line_with 'on every path')) | .unsure_code)" '[null]'
    json 'map(select(.line == 0 or .line == null) | .unsure_code)' '["no_markers"]'
}

test_clangs_unoptimised_else_if_does_not_fire_at_the_end_of_the_branch_before() {
    cat >main.c <<'C'
int total;
int main(int count, char** words) {
    if (count > 1) {
        total++;
    } else if (words[0]) { /* the second test */
        total--;
    }
    return 0;
}
C
    "$LLVM_BIN/clang" -O0 -g main.c -o program
    line_has 'the second test' sure
    local first
    first=$(objdump -d program | awk '/<main>:/ { own = 1 } own && /jle/ { print $(NF - 1); exit }')
    json 'map(.address)' "[\"0x$first\"]"
}
