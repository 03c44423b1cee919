# shellcheck shell=bash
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
