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

test_usdt_probes_have_their_arguments_and_set_their_semaphores() {
    succeeds probec run -x "$FIXTURES/marks" -e "order=usdt:marks:order arg1 \$arg2:string arg3 arg4 arg5 index" \
        -e '%sdt_marks:guarded' -- "$FIXTURES/marks"
    events 'order(arg1: -3, arg2: "tea", arg3: 30, arg4: -7, arg5: 99, index: 2)' 'marks:guarded(arg1: 77)'
}

test_thread_local_variables_of_a_program_and_a_library() {
    for pair in marks=marks libmarks-initial-exec.so=marks-initial-exec libmarks-global-dynamic.so=marks-global-dynamic; do
        succeeds probec run -x "$FIXTURES/${pair%=*}" -e 'counts step per_thread thread_total' -- "$FIXTURES/${pair#*=}"
        events 'counts(step: 1, per_thread: 5, thread_total: 0)' 'counts(step: 100, per_thread: 5, thread_total: 0)' \
            'counts(step: 100, per_thread: 105, thread_total: 105)' 'counts(step: 1, per_thread: 6, thread_total: 6)'
    done
}

test_ifunc_implementations_and_bare_labels() {
    succeeds probec run -x "$FIXTURES/marks" -e 'doubles value' -e "bare_label \$arg1:s32" -- "$FIXTURES/marks"
    events 'doubles(value: 21)' 'bare_label(arg1: 42)'
}

test_cpp_strings_are_text_and_virtual_bases_are_followed() {
    for program in texts-gcc texts-clang; do
        succeeds probec run --json --string-size 4 -x "$FIXTURES/$program" -e 'drives car->serial car->wheels' \
            -e 'greets[abi:cxx11] name:string' -- "$FIXTURES/$program"
        json 'map(.args | [.[]])' '[[4711,4],[815,4],["a\u0000b"],["xxxx"]]'
    done
}

test_string_view_from_gcc_is_text_but_in_json() { check_string_view texts-gcc; }
test_string_view_from_clang_is_text_but_in_json() { check_string_view texts-clang; }

check_string_view() {
    succeeds probec run -x "$FIXTURES/$1" -e 'greets part' -- "$FIXTURES/$1"
    events 'greets(part: "left")' 'greets(part: "")'
    succeeds probec run --json -x "$FIXTURES/$1" -e 'greets part text=part:string' -- "$FIXTURES/$1"
    json 'map(.args | [.part._M_len, .text])' '[[4,"left"],[0,""]]'
}

test_rust_paths_parameters_results_slices_and_enums() {
    succeeds probec run -x "$FIXTURES/orders" -e "add=Till::add%return \$retval" -e "serve=kitchen::serve \$params" \
        -e 'draw=orders::draw *shape limit count' -- "$FIXTURES/orders"
    events 'add__return(retval: 5)' 'add__return(retval: -7)' 'serve(name: "tea", sizes: [1, 2, 300], table: 9)' \
        'serve(name: "", sizes: [], table: 0)' 'draw(shape: Dot, limit: None, count: Some(3))' \
        'draw(shape: Circle(8), limit: None, count: None)' 'draw(shape: Frame {width: -1, height: 2}, limit: None, count: Some(0))'
}

test_rust_paths_reach_the_plain_parameters_of_optimised_code() {
    succeeds probec run --json -x "$FIXTURES/ledger" -e 'book::post note:string price count' -e 'book::spread low high' \
        -e 'book::scale factor offset?' -e 'book::replace first? second' -- "$FIXTURES/ledger"
    json 'map(.args) | .[:2]' '[{"note":"tea","price":{"__0":250},"count":-3},{"low":11,"high":12}]'
    json 'map(.args) | .[2:]' '[{"factor":2,"offset":null},{"first":70,"second":80}]'
}

test_go_parameters_at_an_entry() {
    succeeds probec run --json -x "$FIXTURES/grows" -e 'main.descend depth' -- "$FIXTURES/grows"
    json 'map(.args.depth) | unique == [range(201)]' true
}

test_tagged_pointer_is_followed() {
    succeeds probec run -m vmlinux -e 'syscalls:sys_enter_write tag=(u64)buf>>56 buf:ustring first=buf[0]@user' -- "$FIXTURES/workload" tagged
    events "syscalls:sys_enter_write(tag: $(by_processor 0 165), buf: \"tagged\", first: 116)"
    succeeds probec trace -e write -- "$FIXTURES/workload" tagged
    prints 'buf: "tagged'
}
