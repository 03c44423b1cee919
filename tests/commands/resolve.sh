# shellcheck shell=bash
# Sites and locations, through explain and list.

test_example_is_where_perf_puts_it() {
    local spec='do_sched_setscheduler pid policy param->sched_priority@user'
    succeeds perf probe -k "$KERNEL" -D "$spec"
    prints 'do_sched_setscheduler+0 pid=%di:s32 policy=%si:s32 sched_priority=+u0(%dx):s32'
    succeeds probec explain --json -k "$KERNEL" "$spec"
    json 'map([.symbol, .offset, .inlined, .variant, .skipped, .args[].location])' \
        '[["do_sched_setscheduler",0,false,0,null,"(s32)%di","(s32)%si","(s32)user32[%dx]"]]'
    equal "$(jq -r .address out)" "0x$(nm "$KERNEL" | awk '$3 == "do_sched_setscheduler" { print $1 }')"
}

test_every_inlined_site_that_perf_finds_is_found() {
    for image in "$KERNEL" "$(image_of arm64)"; do
        succeeds perf probe --max-probes 1000 -k "$image" -D list_move_tail
        cut -d' ' -f2 out | sort -u >perf
        (($(wc -l <perf) > 50))
        succeeds probec explain --json -k "$image" 'list_move_tail list head'
        jq -r '"\(.symbol)+\(.offset)"' out | sort -u | comm -12 - perf | diff - perf
    done
}

test_return_site_is_before_arm64s_patchable_nops() {
    local image
    image=$(image_of arm64)
    succeeds probec explain --json -k "$image" 'vfs_read%return count'
    json 'map([.offset, .address])' "[[0,\"0x$(nm "$image" | awk '$3 == "vfs_read" { print $1 }')\"]]"
}

test_kmalloc_and_copy_from_user_resolve_on_every_kernel() {
    for series in 6.1 6.12 newest arm64; do
        for spec in 'kmalloc size flags' 'copy_from_user to from n'; do
            succeeds probec explain --json --insns -k "$(image_of "$series")" "$spec"
            json 'map(select(.insns and all(.args[]; .location))) | length > 400' true
            json 'all(.[].args[]; (.location == null) != (.reason == null))' true
            equal "$(grep -c unavailable err)" 1
        done
    done
}

test_unknown_names_get_suggestions() {
    refuses "did you mean 'measure'" probec explain -x "$PROGRAM" mesure
    refuses "did you mean 'shape'" probec explain -x "$PROGRAM" 'measure shap'
    refuses "write '->width'" probec explain -x "$PROGRAM" 'measure shape.width'
    refuses "did you mean 'vfs_read'" probec explain -k "$KERNEL" -m vmlinux vfs_reed
    refuses "did you mean 'overlay'" probec explain -k "$KERNEL" 'module=overlai;ovl_create'
}

test_variable_that_is_missing_everywhere_lists_lines_that_have_it() {
    local module
    module=$(echo "$FIXTURES"/6.1.*/probec_cases.ko)
    refuses 'it can be read at sums:4' probec explain -k "$KERNEL" -m "$module" 'sums square'
    refuses 'the nearest with code: measure:4' probec explain -x "$PROGRAM" measure:40
}

test_line_0_of_a_function_is_its_entry() {
    succeeds probec explain --json -k "$KERNEL" 'vfs_read:0 count'
    json 'map([.symbol, .offset, .args[0].location])' '[["vfs_read",0,"%dx"]]'
}

test_offsets_must_be_at_an_instruction() {
    local second
    second=$(objdump -d --no-show-raw-insn --disassemble=measure "$PROGRAM" | awk '/^ +[0-9a-f]+:/ && ++n == 2 { print "0x" $1 }' | tr -d :)
    succeeds probec explain --json -x "$PROGRAM" "$second shape"
    succeeds probec explain --json -x "$PROGRAM" "measure+$(jq .offset out) shape"
    json 'map([.address, .args[0].location])' "[[\"$second\",\"%di\"]]"
    refuses 'middle of an instruction' probec explain -x "$PROGRAM" measure+1
}

test_casts_user_marks_and_structs_that_the_unit_only_declares() {
    succeeds probec explain --json -x "$FIXTURES/gcc/libshapes.so" 'in_library ((struct hidden *)shape)->secret (char)scale'
    json '[.[0].args[].location]' '["(s32)user32[%di+8]","(s8)%si"]'
    # fs/read_write.c never sees the definition of struct pipe_inode_info.
    local offset
    offset=$(gdb -nx -batch -ex 'p/d (long)&((struct pipe_inode_info *)0)->ring_size' "$KERNEL" | cut -d' ' -f3)
    succeeds probec explain --json -k "$KERNEL" 'vfs_read file->f_inode->i_pipe->ring_size ((char **)pos)[0]@user[1]'
    json ".[0].args | [(.[0].location | endswith(\"+$offset]\")), .[1].location]" '[true,"(s8)user8[kernel64[%cx]+1]"]'
}

test_duplicated_static_names_and_files() {
    local count
    count=$(nm "$KERNEL" | grep -c ' t type_show$')
    succeeds probec explain --json -k "$KERNEL" type_show
    ((count > 5))
    json 'map(select(.inlined | not)) | length' "$count"
    succeeds probec explain --json -k "$KERNEL" type_show@events/core.c
    json 'map(.file)' '["kernel/events/core.c"]'
}

test_inlines_can_be_left_out_and_pieces_are_not_calls() {
    succeeds probec explain --json -k "$KERNEL" 'inlines=no;vfs_*'
    json 'length > 50 and all((.inlined | not) and .offset == 0 and (.symbol | test("[.](part|cold)") | not))' true
}

test_module_is_found_without_its_name_also_compressed() {
    for series in 6.1 6.12; do
        succeeds probec explain --json -k "$(image_of "$series")" 'ovl_create mode'
        json 'map([.module, .args[0].location])' '[["overlay","(u16)%cx"]]'
    done
    succeeds probec explain --json -k "$KERNEL" -m "$(echo "$FIXTURES"/6.1.*/probec_cases.ko.xz)" 'eight h'
    json 'map(.args[0].location)' '["kernel64[%sp+16]"]'
}

test_list_functions_variables_and_lines() {
    succeeds probec list --json -x "$PROGRAM" '[dm]*'
    json 'map([.function, .out_of_line_sites, .inlined_sites]) - [["deregister_tm_clones",1,0]]' '[["doubled",0,1],["main",1,0],["measure",1,0]]'
    succeeds probec list -x "$PROGRAM" doubled
    prints 'only inlined'
    succeeds probec list --vars --json -x "$PROGRAM" measure
    json 'map([.name, .type, .available_sites])' '[["shape","const struct shape *",1],["hidden","struct hidden *",1],["n","short int",1]]'
    succeeds probec list --lines -x "$PROGRAM" measure
    prints '     0  __attribute__((noinline)) long measure('
    prints '     3      sink = n; /* after the increment */'
}

test_compressed_debug_sections_are_read() {
    for kind in zlib zstd; do
        succeeds probec list --vars --json -x "$FIXTURES/$kind/program" measure
        json 'map(.name)' '["shape","hidden","n"]'
    done
}

test_debug_file_of_another_build_is_ignored() {
    cp "$FIXTURES/served/program" "$FIXTURES/zlib/program.debug" .
    refuses 'from another build' probec explain -x ./program 'measure n'
}

test_debuginfod_supplies_a_missing_debug_file() {
    local port=$((20000 + $$ % 10000))
    refuses DEBUGINFOD_URLS probec explain -x "$FIXTURES/served/program" measure:1
    # It would listen on every address, so it gets a network of its own.
    cat >served.sh <<SH
busybox ip link set lo up
debuginfod -d :memory: -p $port -F "$FIXTURES/server" >server.log 2>&1 &
export DEBUGINFOD_URLS=http://127.0.0.1:$port DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
source "$ROOT/tests/support/helpers.sh"
is_served() { rm -rf cache && probec explain -x "$FIXTURES/served/program" 'measure n'; }
eventually is_served
truncate -s 999 cache/*/debuginfo
probec explain -x "$FIXTURES/served/program" 'measure n' >again 2>&1
chmod o+w cache/*/debuginfo
probec explain -x "$FIXTURES/served/program" 'measure n' >distrusted 2>&1
kill \$!
SH
    chmod 755 .
    succeeds unshare --net bash served.sh
    says 'downloaded the debug info'
    prints '(s16)%dx'
    grep -qF '(s16)%dx' again
    grep -q 'another user can write' distrusted
    grep -q "has no function 'measure'" distrusted
}

test_module_that_eu_strip_split_has_the_sites_of_the_whole_one() {
    local specs=(-e "fails%return \$retval attempt" -e 'both_ways x' -e 'on_this_cpu module_static')
    cp "$FIXTURES"/6.1.*/probec_cases.ko .
    succeeds probec explain -k "$KERNEL" -m probec_cases.ko "${specs[@]}"
    prints 'return instruction'
    mv out whole
    eu-strip --reloc-debug-sections -f probec_cases.ko.debug probec_cases.ko
    succeeds probec explain -k "$KERNEL" -m probec_cases.ko "${specs[@]}"
    diff whole out
}

test_doctor_prints_a_config_that_debians_newest_kernel_nearly_has() {
    succeeds probec doctor --config
    grep -v '^#\|^$' out | grep -vxFf <(cat "$("$ROOT/scripts/kernel" newest)"/boot/config-*) >lacking
    equal "$(<lacking)" CONFIG_KPROBE_EVENTS_ON_NOTRACE=y
}
