# shellcheck shell=bash
# Functions that a macro defines, and the guards that such functions make. GCC locates no value that
# has the address of another file's symbol in it, so each argument here is a distance from `table`.

# Builds the standard input, after the macros that define a guard of each kind.
builds_with_guards() {
    cat >main.c <<C
extern char table[];
volatile long sink;
#define INLINE static inline __attribute__((always_inline))
INLINE void takes(char* base, char* place) { sink = 1; }
INLINE void gives(char* base, char* place) { sink = 2; }
#define STRUCT_GUARD(name, begin, end) \\
    typedef struct { char* lock; long saved; } class_##name##_t; \\
    INLINE void class_##name##_destructor(class_##name##_t* _T) { end; } \\
    INLINE class_##name##_t class_##name##_constructor(char* l) { \\
        class_##name##_t _t = {.lock = l}, *_T = &_t; begin; return _t; }
#define POINTER_GUARD(name, begin, end) \\
    typedef char* class_##name##_t; \\
    INLINE void class_##name##_destructor(char** p) { char* _T = *p; end; } \\
    INLINE char* class_##name##_constructor(char* _T) { char* t = ({ begin; _T; }); return t; }
#define CLASS(name, own) class_##name##_t own __attribute__((cleanup(class_##name##_destructor))) = class_##name##_constructor
#define guard(name) CLASS(name, hidden)
$(cat)
C
    echo 'char table[100]; int main(void) { return 0; }' >table.c
    gcc -O2 -g main.c table.c -o program
}

# SPEC EXPECTED: how far the second argument is from `table` at each site, in the order of the symbols.
places_are() {
    succeeds probec explain --json -x ./program "$1"
    json 'sort_by(.symbol) | map(.args | map(.location | if . then capture("(?<n>[-+][0-9]+)$").n | tonumber else . end) | if .[-1] then .[-1] - .[0] else null end)' "$2"
}

test_argument_is_read_in_a_caller_that_a_macro_defines() {
    builds_with_guards <<'C'
#define DEFINE_STEP(name, before) INLINE void step_##name(char* from) { before; takes(table, from + 2); }
DEFINE_STEP(plain, sink = 0)
DEFINE_STEP(moved, from += 5)
void first(void) { step_plain(table + 10); }
void second(void) { step_moved(table + 10); }
C
    places_are 'takes base? place?' '[12,null]'
    touch -d tomorrow main.c
    succeeds probec explain --json -x ./program 'takes place?'
    json 'map(.args[0].location)' '[null,null]'
}

test_argument_is_read_in_a_call_through_a_pointer() {
    builds_with_guards <<'C'
INLINE void applies(void (*action)(char*, char*), char* from) {
    action(from, from + 3);
}
void first(void) {
    applies(takes, table);
}
C
    places_are 'takes base? place?' '[3]'
}

test_guard_has_the_lock_that_it_was_given() {
    builds_with_guards <<'C'
STRUCT_GUARD(kept, (_T->saved = sink, takes(table, _T->lock)), gives(table, _T->lock))
STRUCT_GUARD(moved, (_T->lock += 1, takes(table, _T->lock)), gives(table, _T->lock))
void first(void) {
    guard(kept)(table + 7);
    sink = 3;
}
void second(void) {
    guard(moved)(table + 7);
    sink = 4;
}
void third(void) {
    CLASS(kept, named)(table + 7);
    named.lock++;
}
C
    places_are 'takes base? place?' '[7,null,7]'
    places_are 'gives base? place?' '[7,null,null]'
}

test_guard_that_is_a_pointer_is_shown_behind_the_destructors_parameter() {
    builds_with_guards <<'C'
POINTER_GUARD(kept, sink = 1, sink = 2)
void first(void) {
    guard(kept)(table + 9);
    sink = 3;
}
C
    places_are 'class_kept_destructor base=&table[0] p?' '[9]'
    json 'map(.args[1:] | map(.name))' '[["p","*p"]]'
}
