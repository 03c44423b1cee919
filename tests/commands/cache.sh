# shellcheck shell=bash
# What is kept between runs.

explain_in_newest() { succeeds probec explain --json --insns -k "$("$ROOT/scripts/kernel" --image newest)" "$@"; }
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
    refuses "did you mean 'vfs_read'" probec explain -k "$("$ROOT/scripts/kernel" --image newest)" vfs_raed
    cache_entry 'names of modules'
    explain_in_newest ovl_llseek
    json 'map(.module)' '["overlay"]'
}
