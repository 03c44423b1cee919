# shellcheck shell=bash
# What is kept between runs.

# Found here, since the cases move the cache, in which scripts/kernel keeps its kernels too.
NEWEST=$("$ROOT/scripts/kernel" --image newest)

explain_in_newest() { succeeds probec explain --json --insns -k "$NEWEST" "$@"; }
cache_entry() { grep -lF -- "$1" probec/results/*; }

test_cached_sites_are_those_of_a_fresh_search() {
    export XDG_CACHE_HOME=$PWD
    chmod 755 .
    for spec in 'list_move_tail list head' "vfs_read%return count \$retval \$duration" 'vfs_read:6 file->f_pos'; do
        explain_in_newest --no-cache "$spec"
        cat out err >fresh
        for _ in first again; do
            explain_in_newest "$spec"
            cat out err | cmp fresh
            cache_entry "$spec"
        done
    done
}

test_cache_entry_that_is_damaged_untrusted_or_stale_is_not_used() {
    export XDG_CACHE_HOME=$PWD
    chmod 755 .
    mkdir -p tree/fs
    local entry spec='vfs_write count'
    is_written_again() {
        touch -d yesterday "$entry"
        explain_in_newest --source tree "$spec"
        cmp fresh out
        [ -n "$(find "$entry" -mmin -60)" ]
    }
    explain_in_newest --source tree "$spec"
    cp out fresh
    entry=$(cache_entry "$spec")
    if is_written_again; then fail 'a sound entry was not used'; fi
    sed -i 's/"vfs_write"/"vfs_wrote"/' "$entry"
    is_written_again
    chmod o+w "$entry"
    is_written_again
    echo >tree/fs/read_write.c
    is_written_again
}

test_index_of_modules_misses_no_name() {
    export XDG_CACHE_HOME=$PWD
    chmod 755 .
    refuses "did you mean 'vfs_read'" probec explain -k "$NEWEST" vfs_raed
    cache_entry 'names of modules'
    explain_in_newest ovl_llseek
    json 'map(.module)' '["overlay"]'
}

test_function_is_searched_for_once_whatever_the_spec_or_script() {
    export XDG_CACHE_HOME=$PWD
    chmod 755 .
    script <<<'PROBE("list_move_tail") { pr_info("%p", head); } PROBE("vfs_read:6") { pr_info("%zu", count); }'
    explain_in_newest --no-cache script.c
    cp out fresh
    explain_in_newest script.c
    cmp fresh out
    cache_entry 'searched early'
    entry=$(cache_entry 'uses list_move_tail')
    touch -d yesterday "$entry"
    explain_in_newest --no-cache 'list_move_tail list'
    cp out fresh
    explain_in_newest 'list_move_tail list'
    cmp fresh out
    [ -z "$(find "$entry" -mmin -60)" ]
}

test_precompiled_headers_give_the_same_code_and_follow_every_edit() {
    export XDG_CACHE_HOME=$PWD
    chmod 755 .
    mkdir first second
    echo '#define LIMIT 11' >second/limit.h
    local command=(probec explain --insns -k "$KERNEL" -I first -I second script.c)
    body() { printf '#include <bpf.h>\n#include <linux/fs.h>\n#include <limit.h>\nPROBE("vfs_write") { %s }\n' "$1" >script.c; }
    is_as_if_fresh() {
        for _ in noting precompiling reading; do
            succeeds probec compile --no-cache "${command[@]:3}" -o fresh.o
            succeeds strace -o opened -e trace=openat probec compile "${command[@]:3}" -o kept.o
            for object in fresh kept; do "$LLVM_BIN/llvm-objdump" -dr - <$object.o >$object; done
            cmp fresh kept
        done
        if grep kconfig.h opened; then fail 'the headers were parsed again'; fi
    }
    body 'pr_info("%d %lu %s", LIMIT, file_inode(file)->i_ino, current->comm);'
    is_as_if_fresh
    body 'pr_info("%d %lld %d", LIMIT, i_size_read(file->f_inode), file->f_path.mnt->mnt_flags);'
    is_as_if_fresh
    echo '#define LIMIT 22' >second/limit.h
    is_as_if_fresh
    echo '#define LIMIT 33' >first/limit.h
    is_as_if_fresh
    body 'pr_info("%d", file->absent);'
    refuses "script.c:4:42: error: no member named 'absent'" "${command[@]}"
}

test_cache_entry_does_not_replace_another_while_it_has_a_free_place() {
    export XDG_CACHE_HOME=$PWD
    chmod 755 .
    local entry spec='vfs_write count'
    explain_in_newest "$spec"
    entry=$(cache_entry "$spec")
    echo 'the entry of another key' >"$entry"
    explain_in_newest "$spec"
    equal "$(<"$entry")" 'the entry of another key'
    cache_entry "$spec"
}
