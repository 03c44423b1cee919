# shellcheck shell=bash
# Objects that need no debug info or no probec, a developer's loop, and the least that a run needs.

FLEET_WORK='chrt -f 7 true; chrt -r 9 true; chrt -f -p 3 999999; unshare -u hostname seventeen-letters'

other_release() { basename "$(printf '%s\n' "$FIXTURES"/6.*-amd64 | grep -vF -m 1 "$(uname -r)")"; }

test_resolved_object_needs_neither_dwarf_nor_llvm() {
    mkdir alone && cp "$BUILD/probec" alone/
    without_debug_info 0 "alone/probec run --json $FIXTURES/fleet-resolved.o -- sh -c '$FLEET_WORK'"
    json 'map([.probe, (.args | .sched_priority // .retval // .n)])' '[["entry",9],["entry",3],["leave__return",-3],["copy",17]]'
    json '.[0].args.overflowuid' "$(cat /proc/sys/kernel/overflowuid)"
    never_says afresh
}

test_object_for_another_kernel_is_resolved_afresh_or_refused() {
    local object own
    object=$FIXTURES/$(other_release)/fleet-resolved.o
    own=$(readelf -n "$VMLINUX" | sed -n 's/.*Build ID: //p')
    succeeds probec run --json "$object" -- unshare -u hostname seventeen-letters
    json 'map(.args.n)' '[17]'
    says 'resolved afresh'
    without_debug_info 1 "probec run $object -- true"
    says "resolved for $(other_release) (build ID "
    says "and this is $(uname -r) (build ID $own)"
}

test_standalone_object_runs_with_bpftool_and_a_skeleton() {
    trap 'rm -rf /sys/fs/bpf/fleet' EXIT
    succeeds bpftool prog loadall "$FIXTURES/$(uname -r)/fleet-standalone.o" /sys/fs/bpf/fleet
    [ -e /sys/fs/bpf/fleet/on_entry_0 ]
    succeeds "$FIXTURES/$(uname -r)/reader" sh -c "$FLEET_WORK"
    local most
    most=$(cat /proc/sys/kernel/overflowuid)
    events "chrt entry 0 2 9 $most chrt" "chrt entry 0 1 3 $most chrt" 'chrt return -3 1' 'hostname copy 17' 'hits 3, mismatches none'
    [ "$(uname -m)" = x86_64 ] || return 0 # only there are the fixtures built for several kernels
    "$FIXTURES/$(other_release)/reader" sh -c "$FLEET_WORK" >out 2>err || true
    events 'hits 0, mismatches some'
}

test_watch_reloads_a_saved_script_and_keeps_the_old_one_after_a_mistake() {
    printf '#!/usr/bin/env probec\n#define SEC(x) __attribute__((section(x), used))\n%s\n' \
        'SEC("module=vmlinux;first=do_sched_setscheduler policy") int h(void *c) { return 1; }' >script.c
    chmod +x script.c
    mkfifo go
    ./script.c --watch -- sh -c 'while read -r p; do chrt -f 1 true; done <go' >out 2>err &
    tracer=$!
    trap 'kill -9 $tracer 2>/dev/null || true' EXIT
    exec 3>go
    hit() { echo >&3 && eventually sh -c "wc -l <out | grep -qx $1"; }
    hit 1
    sed -i 's/policy/polcy/' script.c
    eventually grep -q 'old probes are still running' err
    says script.c:3:
    hit 2
    sed -i 's/first/second/; s/polcy/pid/' script.c
    eventually grep -q reloaded err
    chrt -f 2 true
    hit 3
    exec 3>&-
    wait "$tracer"
    events 'first(policy: 1)' 'first(policy: 1)' 'second(pid: 0)'
}

test_doctor_runs_a_probe_and_names_each_fix() {
    succeeds probec doctor
    if [ ! -e /sys/kernel/btf ]; then
        prints 'the kernel lacks CONFIG_DEBUG_INFO_BTF'
        sed -i '/^warning BTF/d; /^ /d' out
    fi
    equal "$(cut -d ' ' -f 1 out | uniq)" ok
    prints 'read the right count in vfs_read'
    cp "$BUILD/probec" .
    for system in 'debian:sudo apt install linux-headers-' 'fedora:sudo dnf debuginfo-install kernel-' 'ubuntu:-dbgsym'; do
        echo "ID=${system%%:*}" >os-release
        without_debug_info 1 'mount --bind os-release /etc/os-release
            mount -t tmpfs none /usr/src; mount --bind /dev/null /proc/kallsyms; setpriv --reuid=65534 ./probec doctor'
        prints "${system#*:}"
    done
    grep -A1 '^FAILED  privileges' out | grep -q 'sudo probec doctor'
}

test_clock_that_only_ticks_gets_a_warning() {
    echo refined-jiffies >clock
    local with_that_clock=(unshare -m sh -c
        'mount --bind clock /sys/devices/system/clocksource/clocksource0/current_clocksource && "$@"' -)
    succeeds "${with_that_clock[@]}" probec run -m vmlinux -e 'do_sched_setscheduler policy' -- chrt -f 1 true
    says 'durations are whole ticks'
    events 'do_sched_setscheduler(policy: 1)'
    succeeds "${with_that_clock[@]}" probec doctor
    prints CONFIG_ACPI
}

test_least_capabilities_work_for_another_user() {
    unset PROBEC_MECHANISM # perf_event_paranoid does not restrict trampolines
    cp "$BUILD/probec" "$FIXTURES/workload" .
    as_user() {
        exits "$1" setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps="$2" --ambient-caps="$2" \
            ./probec run -m vmlinux -e "$3" -- ./workload bad-pointer
    }
    # shellcheck disable=SC2064 # the level to go back to is the present one
    trap "sysctl -q kernel.perf_event_paranoid=$(sysctl -n kernel.perf_event_paranoid)" EXIT
    sysctl -q kernel.perf_event_paranoid=3
    as_user 1 +bpf,+perfmon 'do_sched_setscheduler policy'
    says perf_event_paranoid=2
    sysctl -q kernel.perf_event_paranoid=2
    as_user 1 +bpf 'do_sched_setscheduler policy'
    as_user 0 +bpf,+perfmon 'do_sched_setscheduler policy'
    events 'do_sched_setscheduler(policy: 2)'
    as_user 0 +bpf,+perfmon,+syslog,+dac_read_search 'syscalls:sys_enter_sched_setscheduler policy'
    events 'syscalls:sys_enter_sched_setscheduler(policy: 2)'
}
