# shellcheck shell=bash
# Each run of `why` switches the function tracer on and off, which is slow in the guest. questions.sh
# has the helpers.

has_no_instance() { [ -z "$(ls /sys/kernel/tracing/instances)" ]; }

test_why_of_a_function_compares_it_with_a_success_in_a_second_run() {
    load_module
    succeeds probec why resizes --if 'size == 64' --compare --again --json -m "$MODULE" -- \
        sh -c "echo 32 >$SIZE; echo 17 >$SIZE; echo 64 >$SIZE; echo run >>runs"
    equal "$(wc -l <runs)" 2
    json 'map([.args.size, .error, .function, .variables.size])' '[[64,"EBUSY","reserves",64]]'
    json '.[0].parting | map([.function, .line, .sure])' \
        "[[\"resizes\",$(in_cases 'error == -EAGAIN'),true],[\"reserves\",$(in_cases 'size == 64'),true]]"
}

test_why_explains_the_last_failure_and_leaves_nothing_when_it_is_killed() {
    succeeds probec why -- sh -c "echo run >>runs; '$FIXTURES/failures' close dup3"
    equal "$(wc -l <runs)" 1
    prints ' = -1 E'
    says 'close(fd: 999) = -1 EBADF'
    probec why -- sh -c 'touch begun; sleep 600' &
    eventually test -e begun
    kill -9 $!
    pkill -x sleep
    eventually has_no_instance
    eventually kernel_is_clean
}

test_why_finds_where_errors_are_made_turned_and_handled() {
    load_module
    succeeds probec why --all --json -e write,madvise,dup3 -m "$MODULE" -- "$FIXTURES/failures"
    json 'map([.comm, .syscall, .error, .sure])[0]' '["dup3","dup3","EINVAL",true]'
    json 'map(select(.comm == "dup3") | [.function, .variables.oldfd == .args.oldfd])' '[["ksys_dup3",true]]'
    json 'map(select(.comm == "madvise").file)' '["mm/madvise.c"]'
    json 'map(select(.syscall == "write") | [.error, .function, .line, .line_sure])' \
        "$(printf '[["E2BIG","checks_size",%d,true],["EINVAL","checks_size",%d,true],["EBUSY","reserves",%d,true],["ENODEV","resizes",%d,true]]' \
            "$(in_cases 'too large')" "$(in_cases '/* odd */')" "$(in_cases 'the first error')" "$(in_cases 'made before its test')")"
    json 'map(select(.error == "EBUSY").chain | map(select(.role == "makes") | [.error, .line]))' \
        "[[[\"EBUSY\",$(in_cases 'the second error')],[\"EAGAIN\",$(in_cases 'the first error')]]]"
    json 'map(select(.error == "ENODEV").chain | last | [.function, .line, .value])' \
        "[[\"finds_pool\",$(in_cases 'the null result'),0]]"
    json 'map(select(.error == "E2BIG").chain | map(.function) | [first, index("param_attr_store") < index("set_size")])' \
        "[[\"${SYS}write\",true]]"
    eventually has_no_instance
}

test_why_follows_an_init_function_that_failed_though_its_module_is_gone() {
    unload_module
    exits 1 probec why -e finit_module --json -m "$MODULE" -- insmod "$MODULE" first_size=5000
    json 'map([.error, .function, .line, (.chain | any(.function == "start_cases"))])' \
        "[[\"E2BIG\",\"checks_size\",$(in_cases 'too large'),true]]"
}
