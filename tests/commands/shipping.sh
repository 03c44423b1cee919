# shellcheck shell=bash
# Stored sites, standalone objects, a developer's loop, and the command line's account of itself.

FLEET=$ROOT/tests/fixtures/scripts/fleet.bpf.c

test_stored_sites_are_the_fresh_ones_for_each_kernel() {
    for series in 6.1 6.12; do
        succeeds probec explain --json --insns -k "$(image_of "$series")" "$FIXTURES/fleet.o"
        mv out fresh
        objcopy --strip-debug "$(image_of "$series")" stripped
        succeeds probec explain --json --insns -k stripped "$FIXTURES/fleet-resolved.o"
        diff fresh out
    done
    sed 's/\],"version":[12]}/],"version":7}/' "$FIXTURES/fleet-resolved.o" >future.o
    refuses 'sites in' probec explain future.o
    sed 's/\["register",5\]/["register",x]/' "$FIXTURES/fleet-resolved.o" >damaged.o
    refuses '.probec.sites section' probec explain damaged.o
}

test_stored_sites_of_a_program_keep_structs_strings_and_returns() {
    script <<<"SEC(\"m=measure%return \$retval *shape shape->name:string n\") int h(void *ctx) { return 1; }"
    succeeds probec compile --resolve -x "$PROGRAM" script.c -o script.o
    succeeds probec explain --json --insns -x "$PROGRAM" script.c
    mv out fresh
    succeeds probec explain --json --insns script.o
    diff fresh out
}

test_same_input_gives_the_same_bytes() {
    for mode in standalone resolve; do
        succeeds probec compile "--$mode" -k "$KERNEL" "$FLEET" -o first.o
        succeeds taskset -c 0 probec compile "--$mode" -k "$KERNEL" "$FLEET" -o second.o
        cmp first.o second.o
    done
}

test_standalone_has_plain_sections_and_names_what_it_cannot_have() {
    succeeds "$LLVM_BIN/llvm-readelf" -SW "$FIXTURES"/6.1.*/fleet-standalone.o
    prints ' kprobe/do_sched_setscheduler+0 '
    equal "$(grep -e = -e probec out || true)" ''
    while IFS='|' read -r source complaint; do
        script <<<"$source"
        refuses "$complaint" probec compile --standalone -k "$KERNEL" script.c -o script.o
    done <<'CASES'
SEC("BEGIN") void h(void) {}|the section "BEGIN"
SEC("f=vfs_read") void h(void) { printf("x"); }|printf
bpf_map(m, ARRAY, int, int, 1); SEC("f=vfs_read") void h(void) {}|'m', a map
SEC("sched:sched_switch") void h(void) {}|at a tracepoint
SEC("exec=ls;f=main") void h(void) {}|in the program 'ls'
SEC("module=overlay;f=ovl_create") void h(void) {}|a site in a module
CASES
    [ ! -e script.o ]
}

# As `make` leaves one, with its modules and sources beside the image.
make_build_tree() {
    local unpacked=${KERNEL%/usr/lib/debug/*}
    chmod 755 .
    mkdir -p tree/fs/overlayfs
    cp -rs "$unpacked"/usr/src/linux-headers-*-{common,amd64}/{include,arch} tree/ 2>/dev/null || true
    ln -s "$KERNEL" tree/vmlinux
    ln -s "$unpacked"/usr/lib/debug/lib/modules/*/kernel/fs/overlayfs/overlay.ko tree/fs/overlayfs/
    echo fs/overlayfs/overlay.o >tree/modules.order
    seq -f 'source line %g' 2000 >tree/fs/read_write.c
}

test_build_tree_is_found_from_inside_unless_others_can_write_it() {
    make_build_tree
    cd tree/fs || return
    succeeds probec list --lines vfs_read
    says 'the source of fs/read_write.c is not the one' # so it was found
    succeeds probec explain 'module=overlay;ovl_create dentry'
    script <<<$'#include <linux/fs.h>\n_Static_assert(sizeof(struct file) > 100 && LINUX_VERSION_CODE >> 8 == 0x601, "");'
    succeeds probec compile script.c -o script.o
    rm ../vmlinux && cp "$PROGRAM" ../vmlinux && chown 65534 ../vmlinux
    exits 1 probec explain 'vfs_read:3'
    says 'another user can write'
}

test_header_that_another_user_can_write_is_used_only_if_it_is_named() {
    local header headers
    header=$(echo "$("$ROOT/scripts/kernel" 6.1)"/usr/src/*-common/include/linux/kref.h)
    headers=$(echo "${header%/*-common/*}"/*-amd64)
    script <<<'#include <linux/kref.h>'
    install -m 666 "$header" kref.h
    local with_it=(unshare --mount sh -c "mount --bind kref.h '$header' && exec \"\$@\"" sh)
    exits 1 "${with_it[@]}" probec compile -k "$KERNEL" script.c -o script.o
    says "another user can write '"
    succeeds "${with_it[@]}" probec compile -k "$KERNEL" --kernel-headers "$headers" script.c -o script.o
}

test_new_script_compiles_without_a_warning_from_standard_input() {
    for spec in vfs_read "do_sched_setscheduler%return" kmem_cache_free try_to_wake_up "vfs_read:6"; do
        probec new -k "$KERNEL" -m vmlinux "$spec" >script.c
        succeeds probec explain -k "$KERNEL" - <script.c
        never_says '<stdin>'
    done
    succeeds probec new -k "$KERNEL" vfs_read
    prints 'PROBE("vfs_read") {'
    prints 'pr_info("%s: file=%pD buf=%px count=%lu pos=%px\n",'
    succeeds probec new -k "$KERNEL" 'vfs_read file buf count pos' -o read.c
    tr -d '\n\t' <read.c | grep -qF 'int on_vfs_read(void *ctx,int err,struct file *file,char *buf,size_t count,loff_t *pos)'
    refuses 'exists already' probec new -k "$KERNEL" vfs_write -o read.c
}

test_printed_flags_let_plain_clang_see_the_same_headers() {
    for source in "$ROOT"/tests/fixtures/scripts/{sections,bundled}.bpf.c; do
        succeeds env XDG_CACHE_HOME="$PWD" probec compile --print-flags -k "$KERNEL" "$source"
        mapfile -t flags <out
        succeeds "$LLVM_BIN/clang" "${flags[@]}" -Werror -fsyntax-only "$source"
    done
}

test_bash_and_zsh_complete_commands_options_and_functions() {
    in_bash() {
        # shellcheck source=packaging/probec.bash
        source "$ROOT/packaging/probec.bash"
        COMP_LINE=$1 COMP_POINT=${#1} _probec probec "$2"
        echo "${COMPREPLY[*]}"
    }
    equal "$(in_bash 'probec s' s)" 'script snoop stat'
    equal "$(in_bash 'probec run --max-' --max-)" '--max-events --max-overhead --max-stack'
    equal "$(in_bash "probec run -k $KERNEL -e name=do_sched_setsch" do_sched_setsch)" do_sched_setscheduler
    equal "$(in_bash 'probec trace -e read,epoll_pw' read,epoll_pw)" 'read,epoll_pwait read,epoll_pwait2'
    succeeds zsh -fc "compadd() { print -l \${(P)2} }; words=(probec snoop -x $PROGRAM meas) CURRENT=5; source $ROOT/packaging/_probec"
    equal "$(cat out)" measure
}
