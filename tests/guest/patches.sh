# shellcheck shell=bash
# PROBEs and patches, against what the kernel itself logs for the same statements.

DYNAMIC_DEBUG=/sys/kernel/debug/dynamic_debug/control
RUN_ORACLE='echo 1 >/sys/module/probec_oracle/parameters/run'

# Each line of the file `printed` must be that line of `logged`, where <unavailable> stands for anything.
prints_what_was_logged() {
    local ours theirs difference
    difference=$(diff logged printed || true)
    while IFS= read -r ours <&3 && IFS= read -r theirs <&4; do
        [[ $ours == *'<unavailable>'* && $theirs == "${ours%%<unavailable>*}"*"${ours##*<unavailable>}" ]] ||
            [ "$ours" = "$theirs" ] || fail "$difference"
    done 3<printed 4<logged
    [ "$(wc -l <printed)" = "$(wc -l <logged)" ] || fail "$difference"
}

# Clang's debug info lacks more values, and its unsure sites may fire twice. So the sure and whole
# messages in `out` must be among the lines of `logged`, in order, and be at least half of them.
prints_nothing_sure_that_was_not_logged() {
    jq -r 'select(.unsure | not).args.message' out | grep -v '<unavailable>' >printed
    equal "$(diff --minimal logged printed | grep '^>' || true)" ''
    (($(wc -l <printed) * 2 >= $(wc -l <logged)))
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
    has_option SYMBOLIC_ERRNAME || sed -i 's/-ENOENT/-2/' out
    if is_clangs; then
        prints_nothing_sure_that_was_not_logged
        return
    fi
    jq -r .args.message out >printed
    prints_what_was_logged
    equal "$(wc -l <logged)" 77
    (($(grep -vc unavailable printed) >= 76))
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

# dynamic_debug_probe FUNCTION ARGUMENTS: prints a PROBE like that function's pr_debug, and switches that on.
dynamic_debug_probe() {
    local line
    line=$(grep -E -m 1 "]_*$1 " "$DYNAMIC_DEBUG")
    echo "file ${line%% *} +p" >"$DYNAMIC_DEBUG"
    printf 'PROBE("%s") { pr_debug(%s, %s); }\n' "${line%% *}" "\"${line#*\"}" "$2"
}

test_probes_print_what_dynamic_debug_logs() {
    {
        dynamic_debug_probe parse_args 'doing, args'
        dynamic_debug_probe class_register 'cls->name'
        dynamic_debug_probe class_unregister 'cls->name'
        dynamic_debug_probe class_create_release '__func__, cls->name'
        dynamic_debug_probe device_add 'dev->kobj.name, __func__'
        dynamic_debug_probe device_unregister 'dev->kobj.name, __func__'
        dynamic_debug_probe device_create_release 'dev->kobj.name, __func__'
    } | script
    dmesg --clear
    succeeds probec run --json -m vmlinux -a script.c -- sh -c 'modprobe msr allow_writes=off; rmmod msr'
    echo -p >"$DYNAMIC_DEBUG"
    dmesg --notime --level debug >logged
    jq -r .args.message out >printed
    prints_what_was_logged
    (($(grep -vc unavailable printed) >= 7))
}
