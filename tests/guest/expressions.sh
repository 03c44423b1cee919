# shellcheck shell=bash disable=SC2016
# Expressions, formats and tallies on the command line.

test_expressions_have_operators_indexes_current_and_macros() {
    trace_calls --kernel-headers '' -e 'takes_mixed m->inner + 1 m->numbers[m->a] past=m->numbers[m->b+1] current->comm (m->c < 0 ? GREEN : 9) READ_ONCE(m->label)[2]' \
        --if 'sizeof(m->name) > 1 && @jiffies != 0 && (u8)m->c == 255'
    events 'takes_mixed(m->inner + 1: 100, numbers: -5, past: <unavailable>, comm: "sh", m->c < 0 ? GREEN : 9: 5, READ_ONCE(m->label)[2]: 108)'
}

test_return_probe_mixes_values_of_the_entry_and_the_return() {
    printf 0123456789 >ten
    succeeds probec run -m vmlinux -e 'vfs_read%return short=count-$retval moved=*pos@return-*pos last=buf[$retval-1]@user' --if 'count == 77' \
        -- dd if=ten bs=77 count=1 of=/dev/null
    events 'vfs_read__return(short: 67, moved: 10, last: 57)'
}

test_paths_cross_mounts_and_flags_have_names() {
    mkdir -p outer inner/deep
    succeeds probec run -m vmlinux --kernel-headers '' -e 'vfs_write file:path file->f_path.dentry:path file->f_inode->i_mode file->f_inode->i_rdev file->f_mode' --if 'count == 3' -- \
        unshare --mount bash -c 'mount -t tmpfs none outer && mkdir outer/a && mount --bind inner/deep outer/a && umask 22 &&
            echo ab >outer/a/f; echo ab >outer/g; echo ab >/dev/null; echo ab | cat >copy'
    prints "(file: \"$PWD/outer/a/f\", dentry: "
    prints "(file: \"$PWD/outer/g\", dentry: \"tmpfs:/g\", i_mode: 33188 (S_IFREG|0644), i_rdev: 0, f_mode: "
    prints '(file: "/dev/null", dentry: "devtmpfs:/null", i_mode: 8630 (S_IFCHR|0666), i_rdev: 1048579 (1:3), '
    prints '(file: "pipefs:", '
    prints '(FMODE_WRITE|FMODE_LSEEK'
}

test_errors_addresses_and_a_tracepoints_flags_have_names_in_text_only() {
    succeeds probec run -m vmlinux -o named.rec -e 'path_openat%return $retval' -e 'kmem:kmem_cache_alloc gfp_flags' -e 'sock:inet_sock_set_state newstate' \
        -e 'tcp_v4_connect%return $retval:errno sk->__sk_common.skc_daddr:ip@return port=sk->__sk_common.skc_dport:be16@return' \
        -- bash -c ': </absent; : >/dev/tcp/127.0.0.2/9; : >/dev/tcp/192.0.2.1/9; true'
    succeeds probec script --text named.rec
    prints 'retval: 0xfffffffffffffffe (-ENOENT)'
    prints '(retval: 0, skc_daddr: 127.0.0.2, port: 9)'
    prints 'retval: -101 (-ENETUNREACH)'
    grep -qE 'gfp_flags: [0-9]+ \(GFP_KERNEL\)' out
    prints 'newstate: 2 (TCP_SYN_SENT)'
    succeeds probec script --json named.rec
    json 'map(.args.newstate // empty)[0]' 2
    json 'map(select(.args.port).args)[0]' '{"retval":0,"skc_daddr":"127.0.0.2","port":9}'
}

test_sums_and_extremes_are_grouped() {
    succeeds probec run -m vmlinux -e 'null_lseek' --by '$comm,offset >= 50' --sum offset --min 'offset - 10' --max offset --avg offset \
        --sum '0xffffffffffffffff' --max '*(int *)offset' --json -- "$FIXTURES/workload" poll-and-seek
    json '.[0].rows | map([.key[], .value[]])' \
        '[["workload",1,122,9760,"2250502776992565297030",80,40,110,null,122],["workload",0,100,2450,"1844674407370955161500",24.5,-10,49,null,100]]'
    succeeds probec run -m vmlinux -e 'null_lseek' --by 'offset & 1' --hist 'offset / 64' --count orig --json -- "$FIXTURES/workload" poll-and-seek
    json '.[0].rows | map([.key[], .value])' '[[0,0,56],[0,1,56],[1,0,56],[1,1,54]]'
    json '.[1:] | map([.name, (.rows | map(.value))])' '[["null_lseek by offset / 64, for offset & 1: 0",[64,48]],["null_lseek by offset / 64, for offset & 1: 1",[64,46]]]'
}
