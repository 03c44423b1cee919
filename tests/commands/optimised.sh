# shellcheck shell=bash
# What explain says of optimised code: fixtures/optimised.c.

test_call_that_left_no_code_is_reported() {
    for point in "gcc doubled%return" "clang doubled"; do
        succeeds probec explain --json -x "$FIXTURES/optimised-${point% *}" "${point#* }"
        json 'map(select(.skipped_code == "no_code_left")) | length > 0' true
    done
    json 'map(select(.skipped_code == "no_code_left") | .line) | index('"$(line_of optimised.c 'is removed')"') != null' true
}

test_dead_value_is_kept_unless_a_macro_may_have_changed_it() {
    local point
    point=optimised.c:$(line_of optimised.c "after a macro's")
    succeeds probec explain --json -x "$FIXTURES/optimised-gcc" "$point first step?"
    json '.[0].args | map(.location // "none" | .[:5])' '["kept(","none"]'
    json '.[0].attach | map(.keeper)' '[false,true]'
}

test_label_is_its_statements_line() {
    succeeds probec explain --json -x "$FIXTURES/optimised-gcc" walks:out
    json 'map([.line, .unsure]) | unique' "[[$(line_of optimised.c 'at the label'),null]]"
    refuses 'it has out' probec explain -x "$FIXTURES/optimised-gcc" walks:away
}

test_clangs_inlined_call_is_sure_only_by_its_source() {
    succeeds probec explain --json -x "$FIXTURES/optimised-clang" 'notes weight'
    json 'map([.unsure_code, .args[0].location])' '[[null,"5"],[null,"7"]]'
    cp "$ROOT/tests/fixtures/optimised.c" .
    "$LLVM_BIN/clang" -O2 -g optimised.c -o program
    rm optimised.c
    succeeds probec explain --json -x ./program notes
    json 'map(.unsure_code)' '["no_markers","no_markers"]'
}

test_clangs_static_function_has_numbered_arguments_only_if_dwarf_confirms_them() {
    cat >static.c <<'C'
volatile int sink;
__attribute__((noinline)) static void uses_both(int a, int b) { sink = a; sink = b; }
__attribute__((noinline)) static void drops_first(int a, int b) { sink = b; }
int main(void) { uses_both(sink, sink); drops_first(sink, sink); }
C
    "$LLVM_BIN/clang" -O2 -g static.c -o program
    succeeds probec explain --json -x program "uses_both \$arg2"
    json '.[0].args[0].location' '"%si"'
    refuses 'standard calling convention' probec explain -x program "drops_first \$arg2"
}

test_clangs_static_function_has_a_result_unless_any_of_it_was_dropped() {
    cat >static.c <<'C'
#define APART __attribute__((noinline)) static
volatile long sink;
struct pair { long first, second; };
APART long returns_its_argument(long number) { sink = number; return number; }
APART long dropped(long number) { sink = number; return number + 2; }
APART struct pair halved(void) { return (struct pair){sink + 3, sink + 4}; }
APART struct pair whole(void) { return (struct pair){sink + 5, sink + 6}; }
long (*volatile pointer)(long) = returns_its_argument;
int main(void) {
    sink = returns_its_argument(sink);
    dropped(sink);
    sink = halved().second;
    const struct pair both = whole();
    sink = both.first * both.second;
}
C
    "$LLVM_BIN/clang" -O2 -g static.c -o program
    succeeds probec explain --json -x program "returns_its_argument%return \$retval"
    json 'map(.args[0].location)' '["%ax"]'
    succeeds probec explain --json -x program "whole%return \$retval"
    json 'map(.args[0].location)' '["{+0: %ax, +8: %dx}"]'
    refuses 'perhaps not computed' probec explain -x program "dropped%return \$retval"
    refuses 'perhaps not computed' probec explain -x program "halved%return \$retval"
    # As in a module that ThinLTO has linked.
    objcopy --redefine-sym dropped=dropped.llvm.1 --globalize-symbol dropped.llvm.1 program
    refuses 'perhaps not computed' probec explain -x program "dropped%return \$retval"
}

test_stack_argument_is_not_taken_from_where_clang_put_a_pointers_members() {
    cat >static.c <<'C'
volatile long sink;
struct two { long x, y; };
__attribute__((noinline)) static void shifted(long a, long b, long c, long d, long e, const struct two* p, long g) {
    if (p->x == p->y)
        return;
    sink = a, sink = b, sink = c, sink = d, sink = e, sink = g;
    __asm__ volatile("" ::: "rbx");
}
int main(void) { shifted(sink, sink, sink, sink, sink, &(struct two){sink, sink}, sink); }
C
    "$LLVM_BIN/clang" -O2 -g -flto static.c -o program
    # The members take %r9 and the first word on the stack.
    probec explain --json -x program "shifted \$params" >out
    json '.[0].args | map(select(.name == "g").location | . == null or . == "user64[%sp+16]")' '[true]'
}

test_call_that_thinlto_inlined_from_another_file_is_found() {
    echo 'extern volatile int sink; void stores(int value) { sink = value; }' >callee.c
    echo 'void stores(int); void second(void); volatile int sink; int main(void) { stores(3); second(); }' >first.c
    echo 'void stores(int); __attribute__((noinline)) void second(void) { stores(4); }' >second.c
    "$LLVM_BIN/clang" -O2 -g -flto=thin callee.c first.c second.c -o program
    succeeds probec explain --json -x program 'stores value'
    json 'map(select(.inlined) | [.symbol, .args[0].location]) | sort' '[["main","3"],["second","4"]]'
}

clangs_line() {
    succeeds probec explain --json -x "$FIXTURES/optimised-clang" "optimised.c:$(line_of optimised.c "$1") ${2:-}"
    json 'map(.skipped_code // .unsure_code // "sure") | sort | join(" ")' "\"$3\""
}

test_clangs_line_is_sure_if_a_call_or_store_runs_as_often() {
    clangs_line 'only inlined code' limit sure
    clangs_line 'in a loop' limit sure
    clangs_line 'in a loop' total out_of_step
    clangs_line 'merged with' '' no_markers
    clangs_line 'a later test' '' sure
    clangs_line 'not in every copy' '' 'no_code_on_line sure'
}

test_split_dwarf_gives_the_sites_and_locations_of_the_same_code_unsplit() {
    local source=$ROOT/tests/fixtures/optimised.c compiler kind specs
    for compiler in 'gcc -gdwarf-5' 'gcc -gdwarf-4' "$LLVM_BIN/clang -gdwarf-5" "$LLVM_BIN/clang -gdwarf-4"; do
        for kind in no-split split; do
            $compiler -O2 "-g$kind-dwarf" -c "$source" -o "$kind.o"
            gcc "$kind.o" -o "$kind"
            mapfile -t specs < <(objdump -WL no-split | awk '/optimised.c +[1-9].* x$/ && !seen[$2]++ { print "-eline" $2 "=optimised.c:" $2 " $vars" }')
            succeeds probec explain --json -x "$kind" "${specs[@]}"
            jq -c '[.symbol, .offset, .args]' out >"$kind.sites"
        done
        (($(grep -c '"location":"' split.sites) >= 8))
        diff no-split.sites split.sites
        for symbol in $(nm split | awk '$2 == "T" && $3 !~ /^_/ { print $3 }'); do
            succeeds probec explain --json -x split "$symbol+0"
            json 'map(.file)' "[\"$source\"]"
        done
    done
    rm split.dwo
    exits 1 probec explain -x split 'doubled number'
    says "'split.dwo' in '$PWD' is missing"
}

# gccs_line TEXT ARGUMENT EXPECTED: what each site of that line of marked.c is, or has for the argument.
gccs_line() {
    succeeds probec explain --json -x program "marked.c:$(line_of marked.c "$1") $2"
    json 'map(.skipped_code // .unsure_code // .args[0].reason_code // (select(.stand_in) | "stand_in") // "sure") | sort | join(" ")' "\"$3\""
}

test_gccs_markers_and_locations_are_checked_against_the_source() {
    cp "$ROOT/tests/fixtures/marked.c" .
    gcc -O2 -g marked.c -o program
    gccs_line 'shared with the first' '' shared_address
    gccs_line "of the loop's body" '' sure
    gccs_line 'before the store' kept sure
    json '.[0].args[0].location' '"2"' # its stack slot still has another value
    gccs_line 'after the call' kept sure
    gccs_line 'the opening brace' amount 'sure sure'
    gccs_line "after a macro's assignment" 'end?' not_updated
    gccs_line 'its twin' '' stand_in
    gccs_line 'in a vectorised loop' '' 'line_marker_lost sure'
    doubts_are swapped stand_in
    rm marked.c
    refuses 'none of its calls left any code' probec explain -x program swapped
    gccs_line "of the loop's body" '' shared_address
}

# doubts_are POINT EXPECTED, for the sites in ./program.
doubts_are() {
    succeeds probec explain --json -x program "$1"
    json 'map(.unsure_code // (select(.stand_in) | "stand_in") // "sure") | join(" ")' "\"$2\""
}

test_paths_that_meet_are_not_taken_for_merged_code() {
    cp "$ROOT/tests/fixtures/joins.c" .
    gcc -O2 -g -fsanitize=bounds -static-libubsan joins.c -o program
    doubts_are follows_branches sure
    doubts_are "joins.c:$(line_of joins.c 'that one path skips')" sure
    doubts_are "joins.c:$(line_of joins.c 'in that twin')" shared_address
    rm joins.c
    doubts_are "joins.c:$(line_of joins.c "a sanitiser's check")" sure
    doubts_are follows_branches shared_address
}

test_marker_that_other_code_leads_to_is_not_trusted_for_a_call_or_its_lines() {
    cp "$ROOT/tests/fixtures/joins.c" .
    gcc -O2 -g joins.c -o program
    doubts_are ends stand_in
    json '.[0].guard != null' true
    doubts_are "joins.c:$(line_of joins.c 'with a later statement')" shared_address
    doubts_are "joins.c:$(line_of joins.c 'that guards its call')" test_removed
}

test_gccs_code_for_size_is_checked_too() {
    cp "$ROOT/tests/fixtures/marked.c" .
    gcc -Os -g marked.c -o program
    gccs_line 'after the last decrement' 'bits?' perhaps_changed
    gccs_line 'of a later turn' 'more?' not_updated
    gccs_line 'only where it fails' '' 'stand_in sure'
}

# two_stores COMPILER MEMBERS
two_stores() {
    cat >stores.c <<C
struct pair { int $2; };
__attribute__((noipa)) void use(int value) { (void)value; }
void stores(struct pair *pair, const int *from) {
    pair->a = from[0] / from[1];
    pair->b = 7;
    use(3);
}
int main(void) { return 0; }
C
    "$1" -O2 -g stores.c -o program
}

test_store_that_moved_across_a_line_makes_only_memory_unsure() {
    for compiler in gcc aarch64-linux-gnu-gcc; do
        two_stores "$compiler" 'a, gap, b'
        succeeds probec explain --json -x program -e 'member=stores.c:5 pair->a' -e 'pointer=stores.c:5 pair'
        json 'map(.unsure_code)' '["store_moved",null]'
    done
}

test_member_that_a_caller_need_not_have_stored_is_unsure() {
    cat >caller.c <<'C'
volatile long sink;
struct three { long read, constant, unused; } global;
__attribute__((noinline)) static void given_local(const struct three* p) { sink = p->read; sink = p->constant; }
__attribute__((noinline)) void given_global(const struct three* p) { sink = p->read; }
__attribute__((noinline)) void fills(struct three* p) {
    p->read = sink;
    sink = 0;
}
__attribute__((noinline)) void hands_on(const struct three* p) { sink = (long)p; }
__attribute__((noinline)) void ignores(struct three copy) { __builtin_trap(); }
__attribute__((noinline)) void reads(struct three copy) { sink = copy.read; }
int main(void) {
    given_local(&(struct three){sink, 41, 7});
    given_global(&global);
    fills(&(struct three){sink, 41, 7});
    hands_on(&(struct three){sink, 41, 7});
    reads((struct three){sink, 41, 7});
    ignores((struct three){sink, 41, 7});
}
C
    for compiler in gcc aarch64-linux-gnu-gcc; do
        "$compiler" -O2 -g -fno-ipa-sra -fno-ipa-cp caller.c -o program
        succeeds probec explain --json -x program -e 'read=given_local p->read' -e 'unused=given_local p->unused' \
            -e 'whole=given_local *p' -e 'given_global p->unused' -e 'hands_on p->unused' \
            -e 'before=fills p->read' -e 'after=fills:2 p->read'
        json 'map(select(.unsure_code == "perhaps_not_stored").probe)' '["unused","whole","before"]'
        "$compiler" -O2 -g -fno-ipa-sra caller.c -o program
        succeeds probec explain --json -x program 'given_local p->constant'
        json 'map([.symbol, .unsure_code])' '[["given_local.constprop.0","perhaps_not_stored"]]'
    done
    "$LLVM_BIN/clang" -O2 -g caller.c -o program
    succeeds probec explain --json -x program -e 'reads copy.read' -e 'ignores copy.read'
    json 'map(.unsure_code)' '[null,"perhaps_not_stored"]'
}

test_unused_parameter_is_read_only_where_clang_makes_no_direct_call() {
    cat >calls.c <<'C'
volatile long sink;
__attribute__((noinline)) static void callback(long unused, long used) { sink = used; }
__attribute__((noinline)) static void called(long unused, long used) { sink = used + 1; }
__attribute__((noinline)) static void jumped_to(long unused, long used) { sink = used + 2; }
void (*volatile pointers[])(long, long) = {callback, called, jumped_to};
void jumps(void) { jumped_to(sink, sink); }
int main(void) { called(sink, sink); }
C
    "$LLVM_BIN/clang" -O2 -g calls.c -o program
    succeeds probec explain --json -x program -e 'callback unused' -e "called \$params" -e "jumped_to \$params"
    json 'map(.args[0].location)' '["%di",null,null]'
}

test_name_in_a_lock_annotation_is_not_taken_for_a_caller() {
    cat >annotated.c <<'C'
#include "lock.h"
volatile int sink;
__attribute__((noinline)) void target(void) { sink = 1; }
__attribute__((noinline)) void unlocks(void) __releases(lock_of(1)) { target(); }
int main(void) {
    unlocks();
    return lock_of(0);
}
C
    printf '#define %s\n' '__releases(lock)' 'lock_of(n) (n)' >lock.h
    "$LLVM_BIN/clang" -O2 -g annotated.c -o program
    succeeds probec explain --json -x program target
    json 'map(.skipped)' '[null]'
}

# GCC drops the markers between two stores that it joins into one `stp`.
test_line_that_lost_its_marker_and_kept_its_code_is_unsure() {
    two_stores aarch64-linux-gnu-gcc 'a, b'
    objdump -WL program | awk '$1 == "stores.c" && $2 == 5 { rows++; if ($NF == "x") markers++ } END { exit !rows || markers }'
    succeeds probec explain --json -x program 'stores.c:5 pair'
    json 'map([.unsure_code, .args[0].location != null])' '[["no_markers",true]]'
}

test_variable_that_only_the_linker_defines_is_offered_as_a_symbol() {
    echo 'long wide = 5; extern long alias; int main(void) { return alias; }' >alias.c
    "$LLVM_BIN/clang" -O2 -g alias.c -Wl,--defsym=alias=wide -o program
    refuses 'write @alias' probec explain -x program 'main alias'
    succeeds probec explain -x program 'main @alias'
}

# The real plugin needs a kernel's source. This one only leaves its name in the debug info.
test_members_are_refused_where_gccs_plugin_may_have_shuffled_them() {
    echo 'int plugin_is_GPL_compatible; int plugin_init(void) { return 0; }' |
        gcc -shared -fPIC -x c - -o randomize_layout_plugin.so
    mkdir -p include/uapi
    echo 'struct for_users { long first, second; };' >include/uapi/types.h
    cat >structs.c <<'C'
#include "include/uapi/types.h"
struct pair { long first, second; } global;
struct single { struct pair only; };
struct counter { int count; };
__attribute__((noipa)) long takes(struct pair* pair, struct for_users* users, struct single* single,
                                  struct counter* counter, struct pair copy, long last) {
    return pair->second + users->second + single->only.second + counter->count + copy.second + last;
}
int main(void) {}
C
    gcc -O2 -g -fplugin=./randomize_layout_plugin.so structs.c -o program
    for value in 'pair->second' '*pair' 'x=&pair[1]' 'x=pair+1' 'x=sizeof(struct pair)' global.second copy.second \
        'single->only.second' 'x=((struct pair*)users)->second' 'x=container_of(users,struct pair,second)'; do
        refuses CONFIG_RANDSTRUCT_NONE probec explain -x program "takes $value"
    done
    succeeds probec explain --json -x program "takes pair users->second counter->count copy? global?"
    json 'map(.args[].location)' '["%di","user64[%si+8]","(s32)user32[%cx]",null,null]'
}

test_forced_inline_calls_that_share_a_row_each_have_the_line() {
    cat >twice.c <<'C'
static inline __attribute__((always_inline)) long reads(const long* from) {
    return *from;
}
long differ(const long* a, const long* b) { return reads(a) ^ reads(b); }
int main(void) {}
C
    gcc -O0 -g twice.c -o program
    succeeds probec explain --json -x program 'twice.c:2 from'
    json 'map(.args[0].location) | unique | length' 2
}

test_marker_after_a_trap_is_no_site() {
    cat >traps.c <<'C'
#define BUG_ON(test) do { if (__builtin_expect(test, 0)) { asm volatile("int3 # %c0" ::"i"(__LINE__)); __builtin_unreachable(); } } while (0)
volatile int sink;
void checks(int a, int b) {
    BUG_ON(a == 1);
    BUG_ON(b == 2);
    BUG_ON(a == b);
    sink = 3;
}
int main(void) {}
C
    gcc -O2 -fno-align-jumps -g traps.c -o program
    succeeds probec explain --json -x program -e traps.c:4 -e traps.c:5 -e traps.c:6 -e traps.c:7
    json 'map([.line, .skipped_code // .unsure_code])' '[[4,null],[5,null],[6,null],[7,null]]'
}

test_line_of_a_header_is_not_given_to_a_function_of_its_namesake() {
    mkdir one two
    printf 'static inline void first(void) {\n    sink = 1;\n    sink = 2;\n}\n' >one/same.h
    printf '\nstatic inline void second(void) {\n    sink = 3;\n}\n' >two/same.h
    printf '%s\n' 'volatile int sink;' '#include "one/same.h"' '#include "two/same.h"' \
        'int main(void) { first(); second(); }' >both.c
    gcc -O2 -g both.c -o program
    succeeds probec explain --json -x program one/same.h:3
    json 'map([.function, .unsure_code])' '[["first",null]]'
}

test_statement_in_a_function_with_an_unusual_head_is_not_taken_for_a_caller() {
    cat >head.c <<'C'
volatile int sink;
__attribute__((noinline)) void target(void) { sink = 1; }
void old_style(number) int number; {
    if (number) { target(); }
}
int main(void) {
    if (sink)
        sink = 2;
    target();
}
C
    gcc -O2 -g head.c -o program
    succeeds probec explain --json -x program target
    json 'map(.skipped)' '[null]'
}

test_statements_just_after_a_profiling_call_each_have_their_own_values() {
    local protection
    for protection in none branch; do
        builds gcc -Wp,-p -mfentry -fcf-protection="$protection" <<'C'
void steps(long place) {
    place += 2; /* the first */
    place += 3; /* the second */
    use((void*)place);
    use(0);
}
C
        succeeds probec explain --json -x program "main.c:$(line_with 'the first') place"
        json 'map(.args[0].location)' '["%di"]'
        succeeds probec explain --json -x program "main.c:$(line_with 'the second') place"
        json 'map(.args[0].location)' '["%di+2"]'
    done
}
