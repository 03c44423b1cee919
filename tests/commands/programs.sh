# shellcheck shell=bash
# Names and locations in programs of several languages.

test_usdt_probes_are_listed_and_a_missing_one_is_named() {
    succeeds probec list --json -x "$FIXTURES/marks" 'usdt:*'
    json 'map(.function)' '["usdt:marks:guarded","usdt:marks:order"]'
    refuses 'it has marks:guarded, marks:order' probec explain "usdt:$FIXTURES/marks:marks:ordre"
}

test_symbols_come_from_minidebuginfo() {
    succeeds probec explain --json -x "$FIXTURES/marks-mini" doubles_slowly
    json 'map(.address)' "[\"$(printf %#x "0x$(nm "$FIXTURES/marks" | awk '$3 == "doubles_slowly" { print $1 }')")\"]"
}

test_rust_functions_are_found_by_path_and_by_mangled_name() {
    succeeds probec list --json -x "$FIXTURES/orders" 'orders::kitchen::*'
    json 'map(.function)' '["orders::kitchen::Till::add","orders::kitchen::serve"]'
    local mangled
    mangled=$(nm "$FIXTURES/orders" | grep -o '_[ZR].*kitchen5serve.*')
    succeeds probec explain --json -x "$FIXTURES/orders" "$mangled table"
    json 'map([.symbol, .args[0].reason])' "[[\"$mangled\",null]]"
    refuses "try 'probec list \"*::add\"'" probec explain -x "$FIXTURES/orders" 'Drawer::add'
}

test_go_names_are_whole_and_its_results_are_refused_with_the_reason() {
    succeeds probec explain --json -x "$FIXTURES/grows" 'main.descend:5'
    json 'map(.line) | unique' "[$(line_of grows.go 'descend(depth - 1)')]"
    refuses "has no function 'main'" probec list -x "$FIXTURES/grows" main
    refuses "a Go function's result" probec explain -x "$FIXTURES/grows" "main.descend%return \$retval"
}

test_list_lines_takes_perfs_ranges() {
    local first
    first=$(line_of marks.c 'void counts')
    succeeds probec list --json --lines -x "$FIXTURES/marks" counts:1+2
    json 'map(.relative_line)' '[1,2]'
    succeeds probec list --json --lines -x "$FIXTURES/marks" "marks.c:$((first + 1))-$((first + 2))"
    json 'map(.source)' '["    per_thread += step;","    thread_total += per_thread;"]'
    refuses 'an empty range' probec list --lines -x "$FIXTURES/marks" counts:3-1
}

test_sections_that_are_not_for_tracing_are_refused_as_such() {
    script <<<'SEC("tc") int shapes(void* packet) { return 0; }'
    refuses "a 'tc' program is not a probe" probec explain script.c
}
