# shellcheck shell=bash
# Returns in programs, and which file a name means. Most calls are those of fixtures/returns.cpp.

results_of() { json "map(select(.probe == \"$1__return\").args | [.[]])" "$2"; }

test_exceptions_pass_through_probed_tail_calls_with_and_without_dwarf() {
    for program in "$FIXTURES"/returns{,-no-dwarf}; do
        succeeds probec run --json -x "$program" -e "in_tail_call%return \$arg1:s64 \$retval:s64" \
            -e "through_pointer%return \$arg1:s64 \$retval:s64" \
            -e "into_library%return \$retval:s64" -- "$program" throw
        # in_tail_call(3) and (9) throw, and may_throw(4) and (10) are called in their place.
        results_of in_tail_call '[[0,102],[6,108]]'
        results_of through_pointer '[[0,104],[2,106]]'
        results_of into_library '[[7]]'
        says 'missed the return of 4 calls'
    done
}

test_return_address_is_replaced_beneath_exceptions_only_by_force() {
    refuses 'force=yes' probec run -x "$FIXTURES/returns" -e unfollowable%return -- "$FIXTURES/returns" throw
    says 'the file handles exceptions'
    local status=134 # the unwinder aborts, or on arm64 faults
    [ "$(uname -m)" = x86_64 ] || status=139
    exits $status probec run -x "$FIXTURES/returns" -e "force=yes;unfollowable%return \$retval" -- "$FIXTURES/returns" throw
    events 'unfollowable__return(retval: 108)'
}

test_stacks_are_switched_and_moved_beneath_probed_calls() {
    succeeds probec run -x "$FIXTURES/returns" -e "before_switch%return which \$retval" -- "$FIXTURES/returns" switch
    events 'before_switch__return(which: 0, retval: 10)' 'before_switch__return(which: 1, retval: 11)'
    succeeds probec run --json -x "$FIXTURES/grows" -e "back=main.descend%return ax=%$RESULT:s64" -- "$FIXTURES/grows"
    json 'map(.args.ax) == [range(201)]' true
    never_says missed
}

test_child_returns_from_fork_too() {
    succeeds probec run --json -x libc -e "fork%return \$retval:s32 \$arg1" -- "$FIXTURES/returns" fork
    json 'sort_by(.args.retval) | [length, .[0].args, .[1].args.retval == .[0].pid]' '[2,{"retval":0,"arg1":null},true]'
    succeeds probec snoop --json -x libc fork -- "$FIXTURES/returns" fork
    json 'map([.event, .note]) | sort' '[["entry",null],["return",null],["return","its entry was not seen"]]'
}

test_calls_that_never_return_do_not_stop_later_ones_from_being_paired() {
    succeeds probec run -x "$FIXTURES/returns" -e "leaps%return depth \$retval" -- "$FIXTURES/returns" leap 17000
    events 'leaps__return(depth: -17000, retval: -17007)'
    says 'missed the return of 17000 calls'
}

test_probe_that_cannot_fire_says_so() {
    local unfit=locked+4 # between an exclusive load and its store
    if [ "$(uname -m)" = x86_64 ]; then
        refuses 'lock prefix' probec run -x "$FIXTURES/returns" -e locked -- "$FIXTURES/returns"
        refuses 'for each repetition' probec run -x "$FIXTURES/returns" -e repeats -- "$FIXTURES/returns"
        # The kernel's own verdict, on the hlt that ends _start.
        unfit=$(objdump -d --disassemble=_start "$FIXTURES/returns" | awk '$NF == "hlt" { print "0x" $1 }' | tr -d :)
    fi
    refuses 'cannot probe this kind of instruction' probec run -x "$FIXTURES/returns" -e "$unfit" -- "$FIXTURES/returns"
    succeeds probec run -x "$FIXTURES/gcc/program" -e measure -- "$FIXTURES/clang/program"
    says "nothing ran or loaded '$FIXTURES/gcc/program'"
    cp "$FIXTURES/zlib/program.debug" alone.debug
    refuses 'has only debug info' probec run -x alone.debug -e measure -- true
}

test_names_mean_the_files_that_the_command_runs() {
    succeeds probec run -x "$FIXTURES/zlib/program.debug" -e 'measure n' -e 'exec=libshapes;in_library scale' -- "$FIXTURES/zlib/program"
    events 'measure(n: -3)' 'in_library(scale: 3)'
    never_says warning
}

# In read(), which is call 63 on arm64.
is_waiting() { grep -qs "/$2" "/proc/$1/maps" && grep -qsE '^(0|63) 0x0 ' "/proc/$1/syscall"; }

# traces_waiting PID FILE: with -x FILE, a call is seen that the process makes once it has read a line.
traces_waiting() {
    start_tracing -p "$1" -x "$2" -e 'outer_caller'
    echo >&3
    wait "${tracer:?}"
    events 'outer_caller()'
    never_says warning
}

test_names_mean_the_files_that_a_process_maps() {
    local name
    mkfifo go && mkdir inside && exec 3<>go
    for name in /proc/PID/root"$PWD"/inside/job "$PWD"/inside/job job; do
        cp "$FIXTURES/workload" inside/job
        unshare --mount sh -c "mount -t tmpfs none inside && cp $FIXTURES/workload inside/job && exec inside/job nested-later" <go &
        eventually is_waiting $! job
        traces_waiting $! "${name/PID/$!}"
    done
    inside/job nested-later <go &
    eventually is_waiting $! job
    rm inside/job && cp "$FIXTURES/crowd" inside/job
    traces_waiting $! inside/job
}

test_resolved_object_finds_a_programs_exits_again() {
    cat >script.c <<'C'
__attribute__((section("back=in_tail_call%return value $retval"))) int back(void *context) { return 1; }
C
    probec compile --resolve -x "$FIXTURES/returns" script.c -o script.o
    succeeds probec run script.o -- "$FIXTURES/returns" throw
    events 'back__return(value: 0, retval: 102)' 'back__return(value: 6, retval: 108)'
}
