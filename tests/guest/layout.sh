# shellcheck shell=bash
# Runs with and without KASLR, and expects the same.

test_line_probe_has_the_same_site_and_values_wherever_the_kernel_is() {
    local spec='do_sched_setscheduler:6 policy overflowuid' text site
    text=$(awk '$3 == "_text" { print $1; exit }' /proc/kallsyms)
    if grep -q nokaslr /proc/cmdline; then equal "$text" ffffffff81000000; fi
    succeeds probec explain --json -m vmlinux "$spec"
    site=$(jq -r '"\(.symbol)+\(.offset)"' out)
    succeeds probec run --json -m vmlinux -e "$spec" -- chrt -r 5 true
    json 'map([.site, .args])' "[[\"$site\",{\"policy\":2,\"overflowuid\":$(cat /proc/sys/kernel/overflowuid)}]]"
}
