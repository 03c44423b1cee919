# shellcheck shell=bash
# User programs and libraries.

test_program_and_library_in_every_build() {
    for build in gcc gcc-O0 gcc-dwarf4 gcc-lto clang clang-O0-dwarf4 zlib zstd dwz split split-dwarf4 split-clang; do
        echo "$build"
        succeeds probec run -x "$FIXTURES/$build/program" \
            -e 'measure shape->width shape->tilt shape->name:string shape->ratio n' \
            -e "measure%return \$retval n" \
            -e "exec=$FIXTURES/$build/libshapes.so;in_library scale library_calls" -- "$FIXTURES/$build/program"
        events 'measure(width: 21, tilt: -3, name: "square", ratio: 0.1, n: -3)' \
            'measure__return(retval: -42, n: -3)' 'in_library(scale: 3, library_calls: 42)'
    done
}

test_cpp_names_members_and_references() {
    for build in gcc gcc-O0 clang; do
        succeeds probec run -x "$FIXTURES/classes-$build" -e 'grow=geometry::Box::grow this->id this->side_ amount' \
            -e 'twice value' -e 'label=geometry::label count' -- "$FIXTURES/classes-$build"
        events 'grow(id: 9, side_: 4, amount: 2)' 'twice(value: 3)' 'twice(value: 4)' 'label(count: 5)'
    done
}

test_library_by_name_without_debug_info() {
    succeeds probec run -x libc -e "open%return path=\$arg1:string \$retval:s32" -- "$FIXTURES/workload" open /absent
    events 'open__return(path: "/absent", retval: -1)'
}

test_other_conventions_byte_orders_and_run_time_sizes_give_no_wrong_value() {
    for program in "$FIXTURES"/corners-{clang,gcc}; do
        succeeds probec run --json -x "$program" -e 'windows_style first second' -e 'cell grid[0][3] packet->length' -- "$program"
        json '[.[0].args, .[1].args.grid]' '[{"first":70,"second":8},4]'
        json '.[1].args.length' "$([[ $program = *gcc ]] && echo '[0,0,1,2]' || echo 258)"
        refuses 'known only at run time' probec explain -x "$program" 'cell grid[1][0]'
    done
}

test_member_of_two_base_classes_needs_a_cast_that_says_which() {
    for program in "$FIXTURES"/classes-{gcc,clang}; do
        succeeds probec run -x "$program" -e 'marks left=((struct Left *)both)->mark right=((struct Right *)both)->mark all=*both' -- "$program"
        events 'marks(left: 1, right: 2, all: {Left: {mark: 1}, Right: {mark: 2}})'
    done
}
