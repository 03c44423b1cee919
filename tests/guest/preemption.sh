# shellcheck shell=bash
# Many tasks on one CPU, under each of the kernel's preemption models. fixtures/crowd.c makes the calls.
# CROWD multiplies their numbers.

CROWD=${CROWD:-1}

# Runs a function once under each model that the kernel can switch to.
under_each_model() {
    local switch=/sys/kernel/debug/sched/preempt model models
    [ -e $switch ] || { [[ $(uname -mv) == *@(PREEMPT_RT|aarch64)* ]] && "$1"; return; } # which have one model
    models=$(tr -d '()' <$switch)
    # shellcheck disable=SC2064 # the model to go back to is the present one
    trap "echo $(sed 's/.*(\(.*\)).*/\1/' $switch) >$switch" EXIT
    (($(wc -w <<<"$models") >= 2))
    for model in $models; do
        echo "with preempt=$model"
        echo "$model" >$switch
        "$1"
    done
}

# each_once TASKS CALLS PATTERN: the lines that match have each call's number once, and in each of them
# all the large numbers after the task's name are the same.
each_once() {
    equal "$3: $(grep -E -- "$3" out | sed 's|^[^/]*/[0-9]* ||; s/0x[0-9a-f]*//g' | awk -F '[^0-9]+' -v tasks="$1" -v calls="$2" '
        { first = ""; for (i = 1; i <= NF; i++) if ($i >= 1000000) { mixed += first != "" && $i != first; first = $i } }
        { doubled += seen[first]++ > 0; right += first >= 1000000 && first / 1000000 < tasks + 1 && first % 1000000 < calls }
        END { print right + 0, "calls,", mixed + 0, "mixed,", doubled + 0, "doubled" }')" \
        "$3: $(($1 * $2)) calls, 0 mixed, 0 doubled"
}

nothing_is_lost() {
    never_says lost
    never_says missed
    never_says 'did not tell'
}

trace_crowd() {
    succeeds probec trace -e lseek -- "$FIXTURES/crowd" seek 8 $((500 * CROWD))
    each_once 8 $((500 * CROWD)) 'lseek\(.*\) = [0-9]{7}'
    never_says warning
}

test_crowd_trace_gives_each_call_with_its_own_result() { under_each_model trace_crowd; }

probe_crowd() {
    succeeds probec run -m vmlinux -e 'entry=shmem_file_llseek offset' -e "back=shmem_file_llseek%return offset \$retval" \
        -e 'line=vfs_setpos:0 offset' -e 'syscalls:sys_e[nx]*_lseek' -- "$FIXTURES/crowd" seek 8 $((250 * CROWD))
    for probe in ' entry\(' ' back__return\(' ' line\(' sys_enter_lseek sys_exit_lseek; do
        each_once 8 $((250 * CROWD)) "$probe"
    done
    nothing_is_lost
}

test_crowd_kprobes_returns_and_tracepoints_miss_nothing() { under_each_model probe_crowd; }

uprobe_crowd() {
    succeeds probec run -x "$FIXTURES/crowd" "$FIXTURES/tickets.o" -e 'entry=work ticket->number again=ticket->number a=task b=task c=task d=turn e=turn' \
        -e "back=work%return ticket->text \$retval" -e "parse%return text:string \$retval" -- "$FIXTURES/crowd" call 40 $((25 * CROWD))
    for probe in '^[0-9]{7}' ' entry\(' ' back__return\(' ' parse__return\('; do
        each_once 40 $((25 * CROWD)) "$probe"
    done
    nothing_is_lost
}

test_crowd_uprobes_give_each_thread_its_own_arguments() { under_each_model uprobe_crowd; }

fork_crowd() {
    succeeds probec run --json -e 'syscalls:sys_enter_lseek offset' --count "\$comm" -- "$FIXTURES/crowd" fork 8 $((15 * CROWD))
    json 'map(.rows | map([.key, .value]))' "[[[\"crowd\",$((120 * CROWD))]]]"
    nothing_is_lost
}

test_crowd_every_fork_is_followed() { under_each_model fork_crowd; }

# The kernel skips a raw tracepoint or an fentry whose handler is preempted, and has no other hook for them.
section_crowd() {
    local calls=$((2000 * CROWD)) skipped
    succeeds probec run --json --summary "$FIXTURES/crowd.o" -- "$FIXTURES/crowd" seek 8 $((calls / 8))
    skipped=$(counted_by 'kernel skipped')
    json ".[0].rows | from_entries | [.by_kprobe, .by_tracepoint, (2 * $calls - .by_raw_tracepoint - .by_fentry | . >= 0 and . <= $skipped)]" \
        "[$calls,$calls,true]"
}

test_crowd_libbpfs_sections_count_or_report_every_hit() { under_each_model section_crowd; }

inspect_crowd() {
    local calls=$((100 * CROWD))
    succeeds probec snoop --json -m vmlinux 'shmem_file_llseek offset' -- "$FIXTURES/crowd" seek 8 $calls
    json 'group_by(.tid) | map(map(.args.offset // .ret) | [length, . == (unique | map(., .))]) | [length, unique]' "[8,[[$((2 * calls)),true]]]"
    succeeds probec watch file --fields f_pos --functions shmem_file_llseek,vfs_setpos --json -m vmlinux -- "$FIXTURES/crowd" seek 8 $calls
    json 'map(select(.event == "change")) | [length, (map(.changes.f_pos.new) | unique | length), any(has("unsure"))]' \
        "[$((8 * calls)),$((8 * calls)),false]"
    succeeds probec run --json --stat -x "$FIXTURES/crowd" -e work --if 'turn < 0' -- "$FIXTURES/crowd" call 8 $calls
    json 'map(.rows[0].value.total)' "[$((8 * calls))]"
}

test_crowd_snoop_watch_and_stat_count_every_call() { under_each_model inspect_crowd; }
