# shellcheck shell=bash
# Calls and lines that left no marker, for which an earlier statement's stands in.

# sites_are SPEC EXPECTED: each site's line, whether it has a guard, and its first argument.
sites_are() {
    succeeds probec explain --json -x program "$1"
    json 'map([.line, .skipped_code // .unsure_code // (.guard != null), .args[0].location]) | sort' "$2"
}

builds_accessors() {
    builds gcc <<C
static inline long* other_of(struct state* of) { return &of->other; }
static inline void* as_pointer(long error) { return (void*)error; }
$(cat)
C
}

test_call_that_left_no_code_has_its_callers_arguments_and_conditions() {
    builds_accessors <<'C'
#define NEXT_OTHER(of) (*other_of((of) + 1))
void reads(struct state* own) {
    total = *other_of(own); /* plainly */
    total += own->low && NEXT_OTHER(own); /* by a macro */
    total += sizeof(other_of(own));
    total += 0 && other_of(own);
}
C
    sites_are 'other_of of' "[[$(line_with plainly),false,\"%di\"],[$(line_with 'by a macro'),true,\"%di+24\"]]"
    json '.[1].guard' '"(s8)user8[%di+16] != 0"'
}

test_call_is_followed_through_others_that_left_no_code() {
    builds_accessors <<'C'
long code = 1;
static inline void* refusal(int shift) {
    const long code = -12;
    if (shift > 3)
        return as_pointer(code - shift); /* far */
    return as_pointer(code); /* near */
}
void refuses(void) {
    use(refusal(2));
    use(refusal(5));
}
C
    sites_are 'as_pointer error' "[[$(line_with far),false,\"-17\"],[$(line_with near),false,\"-12\"]]"
}

test_call_after_a_side_effect_is_reported_and_so_is_one_whose_return_is_wanted() {
    builds_accessors <<'C'
struct state* next(void);
void reads(struct state* own) {
    total = *other_of(next()); /* of a result */
    total += (own++, *other_of(own)); /* after a step */
    use(other_of(own)); /* plainly */
}
struct state* (*volatile source)(void);
struct state* next(void) { return source(); }
C
    succeeds probec explain --json -x program other_of
    json 'map([.line, .skipped_code]) | sort' \
        "[[$(line_with 'of a result'),\"no_code_left\"],[$(line_with 'after a step'),\"no_code_left\"],[$(line_with plainly),null]]"
    succeeds probec explain --json -x program 'other_of%return'
    json 'map(.skipped != null)' '[true,true,true]'
}

test_line_without_a_marker_is_probed_at_its_test_with_the_assignments_since() {
    builds gcc <<'C'
int checks(struct state* own, int kind) {
    int error = kind;
    use(&total);
    switch (kind) {
    case 1:
        use(own);
        break;
    case 7:
        use(&own->low);
        use(0);
        break;
    default:
        error = -22;
        goto out; /* of no known kind */
    }
    error = own->high;
out:
    use(0);
    return error;
}
C
    succeeds probec explain --json -x program "main.c:$(line_with 'no known kind') error"
    json 'map([.unsure_code, .stand_in, .args[0].location])' '[[null,true,"-22"]]'
}

test_line_without_a_marker_is_probed_on_the_edge_of_a_test_that_calls() {
    builds gcc -fPIC <<'C'
int fails(struct state* own) { return *(volatile long*)own; }
int checks(struct state* own) {
    int error = 0;
    if (fails(own) != 3)
        goto out; /* on an edge */
    use(own);
    error = fails(0);
out:
    use(0);
    return error;
}
C
    succeeds probec explain --json -x program "main.c:$(line_with 'on an edge') error"
    json 'map([.unsure_code, .stand_in, .args[0].location])' '[[null,true,"0"]]'
    rm main.c
    refuses 'this line has no code' probec explain -x program main.c:8
}

test_label_without_a_marker_is_probed_on_each_way_to_it() {
    builds gcc -fPIC <<'C'
int fails(long number) { return total++ & number; }
int checks(struct state* own) {
    int error = 0;
    if (fails(1))
        goto out;
    if (fails(4))
        return 5;
    use(own);
    if ((error = fails(2)))
        goto undo;
    return 7;
undo:
    use(0);
out:
    return error; /* at the label */
}
C
    succeeds probec explain --json -x program 'checks:out error'
    json 'map([.line, .stand_in, .unsure, .args[0].location == "0"])' \
        "[[$(line_with 'at the label'),true,null,true],[$(line_with 'at the label'),true,null,false]]"
}
