# shellcheck shell=bash disable=SC2016
# The examples, compiled for this kernel on the host, which is much faster. scripts.sh has the first.

example() { echo "$COMPILED/$1.o"; }

test_example_failed_opens() {
    succeeds probec run -m vmlinux "$(example failed_opens)" -- "$FIXTURES/workload" open /etc/passwd/x
    prints 'open__return(retval: -20, filename: "/etc/passwd/x")'
    says '[20] = 1'
}

test_example_slow_calls() {
    succeeds probec run -m vmlinux "$(example slow_calls)" -- sh -c '(sleep 2; echo) | dd bs=777 count=1 status=none of=/dev/null'
    grep -qE '^vfs_read took [0-9]{3,4} ms' out
    prints 'count: 777'
}

test_example_drops() {
    succeeds probec run "$(example drops)" -- bash -c 'echo >/dev/udp/127.0.0.1/9'
    grep -qE 'reason: SKB_DROP_REASON_NO_SOCKET, location: _*udp[a-z0-9_]*\+0x[0-9a-f]+, protocol: 0x800' out
    says 'drops = '
}

test_example_who_kills() {
    succeeds probec run "$(example who_kills)" -- sh -c 'sleep 100 & echo $! >pid; kill -9 $!; exec sleep 100'
    prints 'waiting for signal 9'
    prints "signal:signal_generate(sig: 9, pid: $(cat pid), comm: "
}

test_example_writes_by_file_system() {
    succeeds probec run -m vmlinux --summary --json "$(example writes_by_file_system)" -- \
        sh -c 'dd if=/dev/zero of=/dev/written bs=1234 count=2 status=none; echo >/dev/null'
    rm /dev/written
    json '.[0].rows | map([.key.text, .value.sum])' '[["devtmpfs",2468]]'
}

# example_prints EXAMPLE PATTERN: run on one workload for all, the example prints a line that matches.
example_prints() {
    sed 's/ .interrupt.$//' "$1.out" | grep -E -- "$2" >/dev/null || fail "$1 printed no '$2': $(head -n 5 "$1.out" "$1.err")"
    ! grep -F -e unavailable -e 'cut short' "$1.out" "$1.err" || fail "$1 lacked a value"
}

# Runs the examples of a folder around each other, and the shell command inside them all.
run_examples() {
    local source name command=(bash -c "$2")
    for source in "$ROOT/examples/$1"/*.c; do
        name=$(basename "$source" .c)
        command=(sh -c 'name=$1; shift; exec "$@" >"$name.out" 2>"$name.err"' sh "$name" probec run "$(example "$name")" -a -- "${command[@]}")
    done
    succeeds "${command[@]}"
}

test_examples_of_file_systems() {
    run_examples fs 'mkdir d; dd if=/dev/zero of=d/a bs=5000 count=2 conv=fdatasync; : >d/b; mv d/a d/b; /bin/rm -f d/b'
    example_prints big_writes 'dd wrote 5000 to a at 5000$'
    example_prints syncs 'dd syncs a on [a-z]+, data only$'
    example_prints renames 'a becomes b, replacing it$'
    example_prints removals 'rm removes d/b, of 10000 bytes$'
    example_prints programs 'runs /bin/rm with 2 arguments$'
}

test_examples_of_memory() {
    run_examples mm '(ulimit -v 100000; dd if=/dev/zero bs=1G count=1); for _ in {1..40}; do sleep 1 & done; wait'
    example_prints failed_maps '^.* 10737[0-9]+ bytes of \(null\): -ENOMEM$'
    example_prints copied_pages 'page [0-9]+ of libc.so.6$'
    example_prints large_allocations 'wants (4|8) pages with _*GFP_'
    example_prints slab_frees 'frees [0-9]+ bytes of mm_struct$'
    example_prints address_spaces 'sleep had [0-9]{2} mappings of [0-9]{4} KiB in all$'
}

test_examples_of_the_network() {
    run_examples net 'echo abc >/dev/udp/127.0.0.1/99; : >/dev/tcp/127.0.0.3/98; busybox httpd -p 8097; pkill busybox'
    example_prints datagrams 'lo: 4 bytes from 127.0.0.1 to port 99$'
    example_prints connections 'bash to 127.0.0.3:98 with cubic, window 10$'
    example_prints resets '127.0.0.1 to port 98: nobody listens$'
    example_prints listeners 'busybox listens on port 8097 with a backlog of 9$'
}

test_examples_of_the_scheduler() {
    run_examples sched 'nice -n 7 sleep 0.1; sh -c "sleep 3 & echo \$! >pid; until grep -q sleep /proc/\$!/comm; do :; done"'
    example_prints niceness 'nice goes from nice 0 to 7$'
    example_prints wakeups 'wakes sleep/[0-9]+ from state 0x'
    example_prints orphans "sh leaves sleep/$(cat pid) behind$"
    example_prints forks "sh/$(cat pid) starts with [1-9] running on CPU [01]$"
}

test_examples_of_block_devices() {
    modprobe loop
    truncate -s 1M /dev/disk.img
    device=$(losetup --find --show /dev/disk.img)
    run_examples block "dd if=/dev/zero of=$device bs=4096 seek=3 count=1 oflag=direct"
    losetup --detach "$device"
    example_prints submissions "dd writes 8 sectors of ${device#/dev/} at 24$"
    example_prints completions "${device#/dev/}: 4096 of 4096 bytes at sector 24, status 0$"
}
