# shellcheck shell=bash
# PROBEs and patches, against what the kernel itself logs for the same statements.

RUN_ORACLE='echo 1 >/sys/module/probec_oracle/parameters/run'

# Each line of the file `printed` must be that line of `logged`, where <unavailable> stands for anything.
prints_what_was_logged() {
    local ours theirs
    while IFS= read -r ours <&3 && IFS= read -r theirs <&4; do
        [[ $ours == *'<unavailable>'* && $theirs == "${ours%%<unavailable>*}"*"${ours##*<unavailable>}" ]] ||
            [ "$ours" = "$theirs" ] || fail "$(diff logged printed)"
    done 3<printed 4<logged
    [ "$(wc -l <printed)" = "$(wc -l <logged)" ] || fail "$(diff logged printed)"
}

test_patch_prints_what_the_patched_module_logs() {
    insmod "$COMPILED/patched/probec_oracle.ko"
    dmesg --clear
    taskset -c 1 sh -c "$RUN_ORACLE"
    dmesg --notime | grep '^oracle: ' >logged
    rmmod probec_oracle
    insmod "$COMPILED/plain/probec_oracle.ko"
    succeeds probec run --json -m "$COMPILED/plain/probec_oracle.ko" "$COMPILED/oracle.o" -- taskset -c 1 sh -c "$RUN_ORACLE"
    rmmod probec_oracle
    jq -r .args.message out >printed
    prints_what_was_logged
    (($(grep -vc unavailable printed) >= 80))
    json 'map(select(.unsure)) | length' 0
    never_says 'cut short'
}

test_patch_from_git_diff_runs_from_standard_input() {
    mkdir -p tree/sub
    cp "$ROOT/tests/fixtures/module/probec_cases.c" tree/
    cd tree/sub || return
    git init -q .. && git add ../probec_cases.c
    sed -i 's|^    sink = x;|    WARN_ON(x == 22);\n    trace_printk("x is %d\\n", x);\n&|' ../probec_cases.c
    load_module
    git diff | succeeds probec run --kernel-headers '' -m "$MODULE" - -- sh -c "$RUN_CALLS"
    equal "$(grep -o 'x is.*\|WARNING.*' out | xargs -d '\n')" 'x is 11 WARNING: x == 22 x is 22 x is 33'
    prints 'run_calls'
}

# dynamic_debug_line FUNCTION FORMAT ARGUMENTS: switches that pr_debug on, and prints a PROBE like it.
dynamic_debug_line() {
    local control=/sys/kernel/debug/dynamic_debug/control line
    line=$(grep -F "]$1 " "$control" | grep -F -m 1 -- "$2")
    echo "file ${line%% *} +p" >"$control"
    printf 'PROBE("%s") { pr_debug(%s, %s); }\n' "${line%% *}" "\"${line#*\"}" "$3"
}

test_probes_print_what_dynamic_debug_logs() {
    {
        dynamic_debug_line parse_args 'parsing ARGS' 'doing, args'
        dynamic_debug_line parse_args "%s='%s'" 'doing, param, val'
        dynamic_debug_line device_add "device: '%s'" 'dev->kobj.name, __func__'
    } | script
    unload_module
    dmesg --clear
    succeeds probec run --json -m vmlinux script.c -- sh -c "insmod '$MODULE' run=calls; modprobe loop max_loop=2"
    echo '-p' >/sys/kernel/debug/dynamic_debug/control
    dmesg --notime --level debug >logged
    jq -r .args.message out >printed
    prints_what_was_logged
    (($(grep -vc unavailable printed) >= 6))
}
