# shellcheck shell=bash
# Values that optimised code has in memory, or is described as having there.

test_member_whose_store_was_dropped_for_a_later_one_is_unsure() {
    builds gcc <<'C'
static inline void resets(struct state* inner) { inner->count = 0; }
void twice(struct state* own, int more) {
    own->count &= 255; // before both
    own->count += more; // between the two
    use(own); // after both
    resets(own);
    if (more) // after the inlined one
        more = own->other / more;
    own->count = more;
    use(own);
}
C
    reads 'before both' 'own->count' sure
    reads 'between the two' 'own->count' store_dropped
    json '.[0].unsure | contains("the store to count of main.c:6")' true
    reads 'between the two' 'own->other' sure
    reads 'between the two' 'own' sure
    reads 'between the two' '*own' store_dropped
    reads 'after both' 'own->count' sure
    reads 'after the inlined one' 'own->count' store_dropped
}

test_memory_that_a_loop_keeps_in_a_register_is_unsure() {
    builds gcc <<'C'
void sums(struct state* own, int* from, int turns) {
    for (int i = 0; i < turns; i++) {
        own->count += from[i]; // the member
    }
    use(own); // after the loop
    for (int i = 0; i < turns; i++) {
        total ^= from[i]; // the global
    }
}
void counts(long* result, int* from) {
    while (*from) {
        *result += *from++; // through the pointer
    }
}
C
    reads 'the member' 'own->count' store_dropped
    reads 'the member' 'own->other' sure
    reads 'after the loop' 'own->count' sure
    reads 'the global' total store_dropped
    reads 'through the pointer' '*result' store_dropped
}

test_member_that_is_stored_with_its_neighbour_is_unsure() {
    builds gcc <<'C'
void clears(struct state* own) {
    use(own);
    own->low = 0;
    own->high = 0; // between the two
    use(own); // after both
}
C
    succeeds probec explain --json -x program "main.c:$(line_with 'between the two') own->low own->high"
    json 'map(.unsure != null)' '[true]'
    reads 'after both' 'own->low own->high' sure
}

test_handler_that_follows_pointers_is_unsure_of_any_dropped_store() {
    builds gcc <<'C'
void twice(struct state* own, int more) {
    own->count &= 255;
    own->count += more;
    use(own);
}
C
    for line in 6 7; do
        printf 'PROBE("main.c:%s") { printf("%%ld", own->count); }\n' "$line" >script.c
        succeeds probec explain --json -x program script.c
        json 'map(.unsure_code)' "$([ "$line" = 6 ] && echo '["store_dropped"]' || echo '[null]')"
    done
}

# The prologue of `late` comes after its test, and `whole` is passed on the stack.
late_prologue() {
    builds "$@" <<'C'
static inline void fills(struct state* inner) { inner->count = total; use(inner); }
long late(long first, long b, long c, long d, long e, long f, long g, long h, long whole) {
    struct state local;
    long* pointer = &local.other;
    if (__builtin_expect(first > 3, 1)) // before the prologue
        return 1;
    fills(&local);
    return *pointer + whole; // after the prologue
}
C
}

test_gccs_pointer_from_before_a_late_prologue_comes_only_from_the_source() {
    local before after
    for compiler in gcc 'gcc -fno-omit-frame-pointer' aarch64-linux-gnu-gcc; do
        # shellcheck disable=SC2086 # it has options
        late_prologue $compiler
        before=main.c:$(line_with 'before the prologue') after=main.c:$(line_with 'after the prologue')
        reads 'before the prologue' whole sure
        succeeds probec explain --json -x program "$after pointer member=&local.other"
        json 'map(.args[0].location == .args[1].location)' '[true]'
        rm main.c
        succeeds probec explain --json -x program -e "before=$before pointer?" -e "after=$after pointer?"
        json '[.[0].args[0].reason_code, .[1].args[0].location]' '["frame_not_ready",null]'
        succeeds probec explain --json -x program 'fills inner'
        json 'map(.args[0].location != null)' '[true]'
    done
}

test_clangs_stack_slot_is_not_read_before_a_late_prologue() {
    for option in -fomit-frame-pointer -fno-omit-frame-pointer; do
        late_prologue "$LLVM_BIN/clang" "$option"
        succeeds probec explain --json -x program -e "before=main.c:$(line_with 'before the prologue') whole?" \
            -e "after=main.c:$(line_with 'after the prologue') whole" -e 'entry=late whole'
        json 'map(.args[0].reason_code)' '["frame_not_ready",null,null]'
        json '.[2].args[0].location' '"user64[%sp+24]"'
    done
}

test_clangs_stack_slot_is_found_between_pushes() {
    builds "$LLVM_BIN/clang" <<'C'
__attribute__((weak)) void takes(long a, long b, long c, long d, long e, long f, long g, long h) {}
void pushes(void) {
    long local = total;
    use(&local);
    takes(1, 2, 3, 4, 5, 6, 7, 8);
    use(&local);
}
C
    local calls
    mapfile -t calls < <(objdump -d --disassemble=pushes program | sed -n 's/^ *\([0-9a-f]*\):.*call.*/0x\1/p')
    succeeds probec explain --json -x program -e "a=${calls[0]} local" -e "b=${calls[1]} local" -e "c=${calls[2]} local"
    json 'map(.args[0].location | capture("[+](?<n>[0-9]+)").n | tonumber) | [.[1] - .[0], .[2] - .[0]]' '[16,0]'
}

test_initial_value_that_nothing_reads_is_unsure_without_the_source() {
    builds gcc <<'C'
struct table { long entries[2], unread; };
static inline long picks(const struct table* inner, long index) {
    if (total > 3)
        return inner->entries[index]; // in the callee
    return 0;
}
long starts(long first) {
    struct table local = {{first, first * 3}, 7};
    return picks(&local, first);
}
C
    local point
    point=main.c:$(line_with 'in the callee')
    rm main.c
    succeeds probec explain --json -x program -e "unread=$point inner->unread" -e "read=$point inner->entries[1]"
    json 'map(.unsure_code)' '["store_dropped",null]'
}

test_clangs_member_is_unsure_if_it_is_overwritten_and_was_assigned_before() {
    builds "$LLVM_BIN/clang" <<'C'
void twice(struct state* own, long more) {
    own->count = 1;
    own->other = more; // between the two
    own->count = more;
    use(own);
}
void once(struct state* own, long more) {
    use(own);
    own->count = more; // at the only one
    use(own);
}
C
    reads 'between the two' 'own->count' store_moved
    reads 'between the two' 'own->low' sure
    reads 'at the only one' 'own->count' sure
}

# The address that the code passes for a local is the independent answer.
test_local_between_kasans_red_zones_is_where_the_code_has_it() {
    local options=(-fsanitize=kernel-address -fasan-shadow-offset=0x200000000000 --param asan-stack=1
        --param asan-globals=0 "$ROOT/tests/proof/libraries/kasan.c")
    for addressing in -pie '-fno-pie -no-pie'; do
        # shellcheck disable=SC2086 # it has options
        builds gcc "${options[@]}" $addressing <<'C'
long keeps(long first) {
    struct state large = {first};
    int small = 3;
    use(&large);
    use(&small);
    use(0); // after both
    return small;
}
C
        succeeds probec explain --json -x program "main.c:$(line_with 'after both') &large &small"
        json '.[0].args | map(.location)' "$(objdump -d --disassemble=keeps program |
            sed -n 's/.*lea *\(0x[0-9a-f]*\)(%rsp),%rdi/\1/p' | xargs printf '"%%sp+%d"\n' | jq -cs .)"
    done
}

test_local_that_a_programs_sanitiser_may_move_to_the_heap_is_not_sought_on_the_stack() {
    builds gcc -fsanitize=address <<'C'
long keeps(long first) {
    struct state large = {first};
    use(&large);
    use(0); // after the call
    return large.count;
}
C
    succeeds probec explain --json -x program "main.c:$(line_with 'after the call') &large?"
    json 'map(.args[0].location // "" | contains("%sp")) | unique' '[false]'
}

test_local_whose_store_moved_across_a_line_is_unsure_through_a_pointer() {
    builds gcc <<'C'
static inline void fills(struct state* inner, const long* from) {
    inner->count = from[0] / from[1];
    inner->low = 7; // between the two
}
void starts(const long* from) {
    struct state local;
    use(&local);
    fills(&local, from);
    use(&local);
}
C
    local point
    point=main.c:$(line_with 'between the two')
    rm main.c
    succeeds probec explain --json -x program -e "moved=$point inner->low" -e "other=$point inner->other"
    json 'map(.unsure_code)' '["store_moved",null]'
}
