# shellcheck shell=bash
# explain --oops, list --writes, and what `why` and `watch --writes` refuse.

# As the kernel prints the address after the function's Nth call.
frame_after_call() {
    local start size address
    read -r start size _ < <(nm -S "$KERNEL" | grep " $1\$")
    address=$(objdump -d --no-show-raw-insn "--disassemble=$1" "$KERNEL" | grep -A1 call | grep -v 'call\|^--' | sed -n "$2s/:.*//p")
    printf '%s+%#x/%#x' "$1" $((0x$address - 0x$start)) $((0x$size))
    printf '%#x\n' $((0x$address - 1)) >>addresses
}

test_an_oops_has_the_lines_of_addr2line_however_it_was_pasted() {
    local size
    size=$(nm -S "$KERNEL" | awk '$4 == "vfs_read" { print $2 }')
    cat >plain <<OOPS
[   12.000001] BUG: kernel NULL pointer dereference, address: 0000000000000044
[   12.000002] RIP: 0010:vfs_read+0x5/$(printf %#x $((0x$size)))
[   12.000003] RAX: 0000000000000000 RBX: ffff888003e5c000 RCX: ffffc90000247f08
[   12.000004] RDX: 0000000000000340 RSI: 00007ffd00001000 RDI: 0000000000000000
[   12.000005] Call Trace:
[   12.000006]  $(frame_after_call ksys_read 3)
[   12.000007]  ? $(frame_after_call do_sys_openat2 4)
[   12.000008] RIP: 0033:0x7f1e2a3b4c5d
[   12.000009] RDX: 0000000000000999 RSI: 0000000000000999 RDI: 0000000000000003
OOPS
    succeeds probec explain -k "$KERNEL" --oops plain --json
    json '.[0] | [.function, .variables.file, .variables.count]' '["vfs_read","0x0",832]'
    equal "$(jq -r 'select(.symbol and .symbol != "vfs_read") | "\(.function) \(.line)"' out)" \
        "$(addr2line -fie "$KERNEL" <addresses | sed 's/.*://; s/ .*//' | paste -d' ' - -)"
    json 'map(select(.reliable == false).symbol) | unique' '["do_sys_openat2"]'
    jq -r '.script // empty' out >script.c
    mv out expected
    succeeds probec explain -k "$KERNEL" script.c
    prints vfs_read

    sed 's/^/Dec 29 10:00:01 host kernel: /; s/$/\r/' plain >syslog
    fold -s -w 40 plain | sed 's/^/> /' >mail
    fold -w 31 plain >terminal
    for pasted in syslog mail terminal; do
        succeeds probec explain -k "$KERNEL" --oops "$pasted" --json
        diff expected out || fail "$pasted differs"
    done

    echo 'CPU: 0 PID: 1 Comm: sh Not tainted 5.4.0-1-other #1' >>plain
    refuses 'from Linux 5.4.0-1-other' probec explain -k "$KERNEL" --oops plain
    refuses 'another size' probec explain -k "$KERNEL" --oops <(echo 'vfs_read+0x5/0x7')
    refuses 'has no stack trace' probec explain -k "$KERNEL" --oops <(echo hello)
}

test_the_stores_to_a_member_are_found_by_type_and_not_by_offset() {
    cat >stores.c <<'C'
struct inner { long first, size; };
struct outer { char before[24]; struct inner inner; struct inner* next; };
struct alike { long first, size; };
void plain(struct inner* p, long size) { p->size = size; }
void embedded(struct outer* p) { p->inner.size += 2; }
void loaded(struct outer* p) { p->next->size = 7; }
void neighbour(struct inner* p) { p->first = 1; }
void other_type(struct alike* p) { p->size = 1; }
int main(void) {}
C
    gcc -O2 -g stores.c -o stores
    succeeds probec list -x stores --writes 'struct inner.size' --json
    json 'map([.function, .line]) | sort' '[["embedded",5],["loaded",6],["plain",4]]'
    succeeds probec explain -x stores --json 'struct inner.size'
    json 'map({(.function): (.args | map(.location))}) | add | [.plain[0], .plain[2], .embedded[0], .loaded[2]]' '["%di","%si","%di+24","7"]'
    refuses "did you mean 'size'" probec list -x stores --writes 'struct inner.sise'
    refuses "has no 'struct missing'" probec list -x stores --writes 'struct missing.size'
}

test_options_of_the_questions_that_do_not_go_together_are_refused() {
    exits 2 probec why --again
    says 'needs a command'
    exits 2 probec why --if 'x > 1' -- true
    exits 2 probec why --compare -- true
    exits 2 probec watch --from vfs_write
    exits 2 probec snoop vfs_read vfs_write --calls 1
    refuses "no error 'EWHAT'" probec why --error EWHAT -- true
    refuses 'needs a return probe' probec explain -k "$KERNEL" "vfs_read \$duration"
}
