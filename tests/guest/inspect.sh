# shellcheck shell=bash
# snoop, watch and stat. modules.sh has the helpers for the module.

inspect() {
    load_module
    succeeds probec "$@" -m "$MODULE" -- taskset -c 1 sh -c 'echo inspections >/sys/module/probec_cases/parameters/run'
}

# Without what differs from run to run.
plainly() { sed -i -E 's/0xff[0-9a-f]{14}/ADDRESS/g; s/ \([0-9.]+ ms\)//' out; }

test_snoop_diff_has_exactly_the_changed_members() {
    inspect snoop edits --diff --depth 2
    plainly
    events 'edits(object: ADDRESS, count: ADDRESS 1)' 'edits returns' \
        '               object->mixed.c: -1 -> 2' '               object->mixed.first: 0 -> 16640' \
        '               object->mixed.raw: "" -> "\x00A"' '               object->mixed.numbers[1]: 0 -> 8' \
        '               object->origin->y: 4 -> 5' '               object->filler[1100]: 0 -> -1' \
        '               *count: 1 -> 6'
}

test_snoop_shows_structs_and_nests_recursion_beneath_a_function() {
    inspect snoop --json 'edits object->mixed object->last'
    json '.[0].args' '{"mixed":{"b":3,"c":-1,"colour":"RED","ready":true},"last":9}'
    inspect snoop checks --under descends --if 'levels < 2'
    plainly
    events 'descends(levels: 1)' '  descends(levels: 0)' '    checks(flags: 0)' '    checks = 0' '  descends = 0' 'descends = 1'
}

test_snoop_lines_show_where_a_call_failed() {
    inspect snoop checks --lines --if "\$retval == -EINVAL" --json
    json 'map(select(.event != "line") | [.event, .args.flags, .ret])' '[["entry",129,null],["return",null,-22]]'
    json 'map(select(.event == "line")) | last | [.line, .source]' \
        "[$(line_of module/probec_cases.c 'the failure'),\"return weight; /* the failure */\"]"
    json "map(select(.line == $(line_of module/probec_cases.c 'the bad flag')).changes)" '[{"weight":{"old":1,"new":-22}}]'
    json "any(.line == $(line_of module/probec_cases.c 'the good path'))" false
}

test_snoop_pairs_many_threads_and_says_what_is_inlined() {
    load_module
    succeeds probec snoop --json -a -m "$MODULE" blocks both_ways -- \
        sh -c 'cd /sys/module/probec_cases/parameters; echo threads >run; echo calls >run'
    json 'map(select(.probe == "blocks")) | group_by(.tid) | [length, all(length == 2 and .[0].args.number == .[1].ret)]' '[200,true]'
    json 'map(select(.probe == "both_ways" and .event == "entry") | [.args.x, has("note")])' '[[11,true],[22,true],[33,false]]'
}

test_snoop_reads_a_task_struct_and_user_memory_and_filters_on_the_result() {
    succeeds probec snoop --json -m vmlinux __sched_setscheduler do_sched_setscheduler --diff -- sh -c 'echo $$ >pid; exec chrt -f 42 true'
    json 'map(select(.probe == "__sched_setscheduler" and .event == "return").changes | [."p->policy", ."p->rt_priority".new, has("p->pid")])' \
        '[[{"old":0,"new":1},42,false]]'
    exits 1 probec snoop -m vmlinux do_sched_setscheduler --if "policy == 1 && \$retval < 0" -- sh -c 'chrt -f 1 true; chrt -f -p 7 999999'
    sed -i -E 's/0x[0-9a-f]+ //' out
    plainly
    events 'do_sched_setscheduler(pid: 999999, policy: 1, param: {sched_priority: 7})' 'do_sched_setscheduler = -3'
}

test_snoop_works_in_a_program() {
    succeeds probec snoop --json -x "$FIXTURES/workload" outer_caller inlined_caller -- "$FIXTURES/workload" nested
    json 'map([.probe, .event, .depth, has("note"), (.symbols // {} | [.[]])])' \
        '[["outer_caller","entry",0,false,["callback"]],["inlined_caller","entry",1,true,[]],["outer_caller","return",0,false,[]]]'
}

test_watch_blames_the_right_function_and_knows_a_reused_address() {
    inspect watch point --fields x,y -o watch.rec
    succeeds probec script --json watch.rec
    json 'map(.address) | unique | length' 1
    succeeds probec script --text watch.rec
    plainly
    local life=('at ADDRESS is first seen in moves_twice: x: 0, y: 0' 'in moves_twice: y: 0 -> 1' 'in moves: x: 0 -> 10'
        'in moves_twice: y: 1 -> 2' 'somewhere before moves: y: 2 -> 3' 'is freed')
    events "${life[@]/#/struct point #1 }" "${life[@]/#/struct point #2 }"
    refuses 'more than 1 functions take a pointer to struct point' probec watch point --fields x -m "$MODULE" --max-sites 1
}

test_watch_example_follows_a_tcp_connection() {
    succeeds "$ROOT/examples/tcp_states.sh" --json -- "$FIXTURES/workload" tcp
    says 'sk_state is taken to be __sk_common.skc_state'
    local listener='CLOSE LISTEN CLOSE'
    if is_clangs; then
        says 'tcp_set_state is not watched where it is inlined, in __tcp_close'
        listener='CLOSE LISTEN'
    fi
    # As in RFC 793. Linux leaves TIME_WAIT to another, smaller object.
    json 'group_by(.object) | map(map(.changes.sk_state.new // empty | ltrimstr("TCP_")) | join(" "))' \
        '["'"$listener"'","CLOSE SYN_SENT ESTABLISHED FIN_WAIT1 FIN_WAIT2 CLOSE","SYN_RECV ESTABLISHED CLOSE_WAIT LAST_ACK CLOSE"]'
    json 'map(select(.changes.sk_state.new == "TCP_CLOSE_WAIT") | [.function, .interrupt])' '[["tcp_set_state",true]]'
    equal "$(grep -c '<section>' tcp.html)" 3
}

test_watch_says_where_a_named_function_is_inlined() {
    succeeds probec watch file --fields f_pos -m vmlinux --functions vfs_llseek -- true
    says 'vfs_llseek is not watched where it is inlined'
}

test_stat_counts_runs_with_and_without_btf() {
    local hold=("$FIXTURES/hold" "$FIXTURES/idle.o" "$FIXTURES/idle-g.o" --)
    succeeds "${hold[@]}" probec stat --json -b without_btf,with_btf -e cycles,cpu-clock,page-faults -- "$FIXTURES/workload" flood 500
    json 'map(.rows | map(.value.total) | [.[0], .[1] > 0, (.[3] | strings // . > 0), .[4]])' \
        '[[500,true,"not counted","not counted"],[500,true,true,0]]'
    # Only the emulated arm64 has a cycle counter.
    json 'map(.rows[2].value.total | strings // . > 0)' "$(by_processor '["not supported","not supported"]' '["not counted",true]')"
    says 'no counters: it has no BTF; compile it with -g'
    refuses "no BPF program '99999'" "${hold[@]}" probec stat -b 99999
    grep -qE '^ +[0-9]+  tracepoint +with_btf$' err
    equal "$(sysctl -n kernel.bpf_stats_enabled)" 0
}

test_run_stat_reports_the_variants_and_stat_one_that_cannot_be_hooked() {
    succeeds probec run --json --stat -e syscalls:sys_enter_getpriority --if 'who != 0' -- "$FIXTURES/workload" flood 300
    json 'map([(.name | split(" (")[0]), .rows[0].value.total])' '[["syscalls:sys_enter_getpriority, variant 0",300]]'
    start_tracing -m vmlinux "$FIXTURES/sections.o"
    mkdir inner && cd inner || return
    succeeds probec stat -b typed -I 100000 -- sh -c 'chrt -f 1 true; chrt -f 2 true'
    grep -qE '^  runs +2 ' out
}

test_snoop_of_a_glob_with_a_condition_on_the_result_nests_calls_in_order() {
    succeeds probec snoop -m vmlinux --depth 0 'inlines=no;*[sk]_setsockopt' --if "\$retval == -EINVAL" -o calls.rec -- \
        "$FIXTURES/workload" bad-option
    succeeds probec script --json calls.rec
    json 'map(select(.probe | test("^__[a-z0-9]*64_sys_|^sk_")) | [.probe, .event, .depth > 0])' \
        '[["'"$SYS"'setsockopt","entry",false],["sk_setsockopt","entry",true],["sk_setsockopt","return",true],["'"$SYS"'setsockopt","return",false]]'
    json 'map(select(.probe == "sk_setsockopt"))[0].args | keys_unsorted' '["sk","level","optname","optval","optlen"]'
    succeeds probec script --text calls.rec
    awk '$1 < last { exit 1 } { last = $1 } END { exit NR < 4 || $1 < 0 }' out
    # A call is shown even if the one around it fails the condition, and a function may call itself.
    inspect snoop 'inlines=no;[cd][he][es]c[ek]*s' --if "\$retval == 0"
    plainly
    grep -qE '^ +[0-9.]+ [^ ]+ descends\(levels: 0\)' out
    inspect snoop descends --if "\$retval < 2"
    plainly
    events 'descends(levels: 1)' '  descends(levels: 0)' '  descends = 0' 'descends = 1'
}

test_watch_is_not_sure_of_a_change_that_another_task_made() {
    succeeds probec watch task_struct --fields flags --file kernel/exit.c --json -m vmlinux -- sh -c 'echo $$ >pid; sleep 0.3; true'
    # The child sets PF_EXITING itself.
    json "map(select(.pid == $(cat pid) and .event == \"change\" and .function and (.changes.flags.new / 4 | floor) % 2 == 1) | has(\"unsure\")) | all" true
    json 'any(.event == "change" and (.changes.flags.new / 4 | floor) % 2 == 1)' true
}
