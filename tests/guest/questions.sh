# shellcheck shell=bash
# snoop --calls, $duration, watch --writes, why --drops and explain --oops. modules.sh has the helpers
# for the module, and once/why.sh the other cases of `why`.

SIZE=/sys/module/probec_cases/parameters/size

in_cases() { line_of module/probec_cases.c "$1"; }

test_calls_beneath_a_function_are_found_with_their_times() {
    load_module
    succeeds probec snoop resizes --calls 1 --json -m "$MODULE" --if "\$duration > 150ms" --html page -- \
        sh -c "echo 16 >$SIZE; echo 256 >$SIZE; echo 32 >$SIZE"
    json 'map(select(.event == "entry") | [.probe, .depth, .args[]])' \
        '[["resizes",0,256],["checks_size",1,256],["finds_pool",1,256],["reserves",1,256],["naps",1,200]]'
    json 'map(select(.event == "return" and .probe == "reserves").ret)' '[0]'
    json 'map(select(.event == "return" and .probe == "naps") | .duration >= .asleep and .asleep > 150000000)' '[true]'
    grep -q '<title>naps(milliseconds: 200) \[indirect\]' page
}

test_slow_calls_are_not_pushed_out_by_quick_ones() {
    load_module
    # The reader is stopped, and the quick calls' lines would fill the buffer many times over.
    succeeds probec snoop resizes --lines --json -m "$MODULE" --if "\$duration > 150ms && size == 256" --buffer-size 16 -- \
        sh -c "kill -STOP \$PPID; for i in \$(seq 200); do echo 32 >$SIZE; done; echo 256 >$SIZE; kill -CONT \$PPID"
    never_says lost
    json 'map(select(.event == "line")) | max_by(.duration) | [.line, .asleep > 150000000]' "[$(in_cases 'the slow line'),true]"
    json "map(select(.event == \"line\").line) | [index($(in_cases 'the inlined check')) < index($(in_cases 'size > 4096')),
          index($(in_cases 'size > 4096')) < index($(in_cases 'the write')), index($(($(in_cases 'the inlined check') - 1)))]" '[true,true,null]'
}

test_a_watchpoint_sees_each_write_that_the_search_for_stores_finds() {
    load_module
    eventually kernel_is_clean # a kprobe runs its instruction at another address
    local replace='echo pool >/sys/module/probec_cases/parameters/run'
    succeeds probec watch --json -m "$MODULE" --writes 'pool->size' --from 'grows pool' --max-stack 2 -- \
        timeout 60 sh -c "for n in 1 2 3; do $replace; until grep -q 'object.:'\$n'.*new.:300' out; do sleep 0.1; done; done"
    json 'map(select(.event != "write") | [.event, .object])' '[["start",1],["free",1],["start",2],["free",2],["start",3]]'
    # The last value is right even if the task went on before the watchpoint was armed.
    json 'map(select(.event == "write")) | group_by(.object) | map([first.old, last.new])' '[[0,300],[0,300],[0,300]]'
    json 'map(select(.event == "write" and .function) | [.function, .line]) | unique - [["grows",'"$(in_cases 'each growth')"']]' '[]'

    echo 8 >"$SIZE"
    succeeds probec watch --json -m "$MODULE" --writes main_pool.size --max-stack 2 -- sh -c "echo 16 >$SIZE; echo 32 >$SIZE"
    json 'map([.old, .new, .function, .line])' "[[8,16,\"resizes\",$(in_cases 'the write')],[16,32,\"resizes\",$(in_cases 'the write')]]"
    succeeds probec run --json -m "$MODULE" -e 'struct pool.size' -- sh -c "echo 48 >$SIZE; $replace"
    json 'map([.function, .args.old, .args.new])[:4]' '[["resizes",32,48],["grows",0,100],["grows",100,200],["grows",200,300]]'
    refuses 'four debug registers are used up' probec watch -m "$MODULE" --writes main_pool --writes module_static -- true
}

test_a_dropped_packet_has_its_reason_and_addresses() {
    succeeds probec why --drops --json -- bash -c 'echo x >/dev/udp/127.0.0.2/9'
    json 'map(select(.args.protocol == "UDP") | [.reason, .file, .args.destination, .args.destination_port])' \
        '[["SKB_DROP_REASON_NO_SOCKET","'"$KERNEL_SOURCE"'net/ipv4/udp.c","127.0.0.2",9]]'
}

test_a_stack_trace_from_the_kernel_gets_its_lines() {
    cat "/proc/$$/stack" >log # of a shell that waits for its child
    succeeds probec explain --oops log --json
    json 'map(select(.symbol == "kernel_wait4" and (.inlined | not)).file)' "[\"${KERNEL_SOURCE}kernel/exit.c\"]"
    never_says 'another build'
}
