# shellcheck shell=bash
# Scripts that were written for libbpf and a loader of their own.

BUFFERS=$FIXTURES/buffers.o

run_buffers() { succeeds probec run "$BUFFERS" -x "$FIXTURES/marks" --set orders.max_entries=4 "$@"; }

test_libbpf_script_has_its_records_printed_by_their_types() {
    run_buffers --json --only on_count,on_double --attach on_count=counts --set least_step=2 --set label=tea --set mood=EAGER \
        -- "$FIXTURES/marks"
    json 'map([.probe, .comm, .args]) | sort' \
        '[["results","marks",{"result":42}],["steps","?",{"step":100,"mood":"EAGER","label":"tea"}],["steps","?",{"step":100,"mood":"EAGER","label":"tea"}]]'
    json 'map(select(.probe == "steps") | [.cpu, .pid]) | unique' '[[null,null]]'
}

test_libbpf_usdt_multi_and_perf_event_sections() {
    run_buffers --summary --skip 'elsewhere,on_count,on_double' --attach on_sample=cpu-clock:500 -- \
        sh -c "$FIXTURES/marks; sync"
    if [[ $(uname -r) = *-lto ]]; then says 'misses the calls of ksys_syn'; else prints synced; fi
    prints 'samples = 1'
    prints '[77] = 1'
}

test_libbpf_script_is_told_what_its_loader_would_have_done() {
    refuses 'leaves its target to a loader' probec run "$BUFFERS" -x "$FIXTURES/marks"
    says '--attach on_count=POINT'
    says '--skip on_count,on_sample,elsewhere'
    refuses "no function 'of_another_kernel'" probec explain "$BUFFERS" --only elsewhere
    refuses "leaves the size of 'orders' to its loader" probec run "$BUFFERS" --only on_sync
    local run=(probec run "$BUFFERS" --only on_sync --set orders.max_entries=4)
    refuses 'no such global' "${run[@]}" --set least=1
    says least_step
    refuses 'does not fit in 32 bits' "${run[@]}" --set least_step=0x100000000
    refuses 'room for 7 characters' "${run[@]}" --set label=espresso
    refuses "declare it as 'const volatile'" "${run[@]}" --set folded=2
    refuses 'no script has both this type' "${run[@]}" --event-type 'steps=struct nothing'
    eventually kernel_is_clean
}

test_libbpf_ring_buffer_that_is_pinned_is_left_to_its_reader() {
    run_buffers --only on_count --attach on_count=counts --pin /sys/fs/bpf/buffers -- "$FIXTURES/marks"
    rm -r /sys/fs/bpf/buffers
    events
}

test_libbpf_event_type_names_what_the_script_does_not_show() {
    script <<'C'
struct pair { short low, high; };
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } raw SEC(".maps");
SEC("ksyscall/sync") int on_sync(void* ctx) {
    char bytes[4] = {1, 0, 2, 0};
    return bpf_ringbuf_output(&raw, bytes, sizeof bytes, 0);
}
C
    succeeds probec run script.c --event-type pair -- sync
    events 'raw(low: 1, high: 2)'
}

test_several_scripts_share_one_timeline() {
    script <<'C'
int calls;
SEC("seek=shmem_file_llseek offset") int handler(void* ctx) { return ++calls; }
C
    mv script.c first.c
    script <<'C'
int calls = 10;
SEC("sync=ksys_sync") int handler(void* ctx) { return ++calls; }
C
    succeeds probec run first.c script.c -m vmlinux -- sh -c "sync; $FIXTURES/crowd seek 1 1; sync"
    events 'sync()' 'seek(offset: 1000000)' 'sync()'
    says first.globals
    says 'calls = 12'
}
