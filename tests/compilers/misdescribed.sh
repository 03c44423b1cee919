# shellcheck shell=bash
# What explain says of fixtures/misdescribed.c, as the GCC of Debian's suite GCC_SUITE builds it.

build_misdescribed() {
    cp "$ROOT/tests/fixtures/misdescribed.c" .
    "$ROOT/scripts/suite-gcc" "$GCC_SUITE" -O2 -g misdescribed.c -o program
}

# line_is TEXT ARGUMENT EXPECTED: what each site of that line is, or has for the argument.
line_is() {
    succeeds probec explain --json -x program "misdescribed.c:$(line_of misdescribed.c "$1") $2"
    json 'map(.skipped_code // .unsure_code // .args[0].reason_code // "sure") | join(" ")' "\"$3\""
}

test_bitfield_is_not_read_with_its_neighbours() {
    build_misdescribed
    line_is 'after the reads' low sure
    json '.[0].args[0].location | contains("(u3)user8[%di]")' true
    line_is 'after the reads' high sure
    line_is 'after the copy' copy sure
    json '.[0].args[0].location | startswith("(u3)")' true
    rm misdescribed.c
    line_is 'after the reads' 'low?' unmasked_bitfield
}

test_struct_is_not_read_from_a_register_that_one_path_has_reused() {
    build_misdescribed
    line_is 'before the paths part' own.low sure
    line_is 'where the paths meet' 'own.low?' location_reused
}

test_branch_whose_test_was_removed_is_unsure_and_assigns_nothing() {
    build_misdescribed
    for _ in 'with the source' 'without it'; do
        line_is 'in the empty branch' '' test_removed
        line_is 'after the empty branch' '' sure
        line_is 'after the empty branch' 'error?' assigned_without_test
        rm -f misdescribed.c
    done
}

test_first_line_of_a_part_has_one_site() {
    build_misdescribed
    line_is 'first in the part' '' sure
    json '.[0].symbol' '"splits.part.0"'
}

test_result_register_that_a_clone_leaves_alone_is_not_its_result() {
    build_misdescribed
    succeeds probec explain --json -x program "returns_constant%return \$retval?"
    json 'map(.args[0].reason_code)' '["result_unused"]'
}

test_markers_that_left_a_loop_with_its_switch_are_reported() {
    build_misdescribed
    line_is 'once in each turn' '' 'sure line_marker_lost'
    line_is 'the same in each turn' '' 'sure line_marker_lost'
    succeeds probec explain --json -x program -e chooses -e "misdescribed.c:$(line_of misdescribed.c 'the end of each turn')"
    json 'group_by(.probe) | map(map(.skipped_code // empty))' '[["line_marker_lost"],[]]'
}

test_branch_of_a_constant_test_is_sure_though_it_has_no_code() {
    build_misdescribed
    line_is 'in the branch that is always taken' '' sure
    json 'map(.stand_in == true)' '[false]'
}
