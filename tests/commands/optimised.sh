# shellcheck shell=bash
# What explain says of optimised code: fixtures/optimised.c.

test_call_that_left_no_code_is_reported() {
    for compiler in gcc clang; do
        succeeds probec explain --json -x "$FIXTURES/optimised-$compiler" doubled
        json 'map(select(.skipped_code == "no_code_left") | .line) | index('"$(line_of optimised.c 'is removed')"') != null' true
    done
}

test_dead_value_is_kept_unless_a_macro_may_have_changed_it() {
    local point
    point=optimised.c:$(line_of optimised.c "after a macro's")
    succeeds probec explain --json -x "$FIXTURES/optimised-gcc" "$point first step?"
    json '.[0].args | map(.location // "none" | .[:5])' '["kept(","none"]'
    json '.[0].attach | map(.keeper)' '[false,true]'
}

test_label_is_its_statements_line() {
    succeeds probec explain --json -x "$FIXTURES/optimised-gcc" walks:out
    json 'map([.line, .unsure]) | unique' "[[$(line_of optimised.c 'at the label'),null]]"
    refuses 'it has out' probec explain -x "$FIXTURES/optimised-gcc" walks:away
}

test_clangs_inlined_call_is_sure_only_by_its_source() {
    succeeds probec explain --json -x "$FIXTURES/optimised-clang" 'notes weight'
    json 'map([.unsure_code, .args[0].location])' '[[null,"5"]]'
    cp "$ROOT/tests/fixtures/optimised.c" .
    "$LLVM_BIN/clang" -O2 -g optimised.c -o program
    rm optimised.c
    succeeds probec explain --json -x ./program notes
    json 'map(.unsure_code)' '["no_markers"]'
}
