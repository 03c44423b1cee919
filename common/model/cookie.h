/* The BPF attach cookie, which tells a program which site was hit. Both BPF C and C++ include this.
 *
 * The low 32 bits are the site's index in the plan. Above them are a probec_exit_kind and flags. */
#ifndef PROBEC_MODEL_COOKIE_H
#define PROBEC_MODEL_COOKIE_H

enum probec_exit_kind {
    PROBEC_EXIT_RETURN,       /* a return instruction */
    PROBEC_EXIT_AFTER_CALL,   /* the instruction after a call of the function */
    PROBEC_EXIT_RETURN_PROBE, /* a uretprobe, which replaces the return address */
    /* The rest report no return. The first two mark a tail call's jump and its target's entry: if
     * the target is entered without the jump, it has another caller. */
    PROBEC_EXIT_TAIL_JUMP,
    PROBEC_EXIT_TAIL_ENTRY,
    PROBEC_EXIT_RESTART, /* Go jumps back to the entry after growing its stack; not a new call */
};

enum {
    PROBEC_COOKIE_SHIFT = 32,
    PROBEC_COOKIE_EXIT_KIND = 0xff,
    PROBEC_COOKIE_OWN_EXIT = 0x100,   /* a return counts even if its entry was not seen */
    PROBEC_COOKIE_IN_PROGRAM = 0x200, /* a uprobe, not a kprobe */
    PROBEC_COOKIE_DISPATCHED = 0x400, /* the low 32 bits plus the syscall number index a map */
};

/* An exit's top 16 bits are signed, and added to its stack pointer give that of the entry. */
enum { PROBEC_COOKIE_STACK_SHIFT = 16 };

/* In the ID of a word that a keeper keeps: it is for one site, and gone once that has read it. */
enum { PROBEC_READ_ONCE = 1 };

/* The result of probec_restore: whether a return was matched with its entry. */
enum probec_pairing { PROBEC_NO_CALL, PROBEC_PAIRED, PROBEC_WITHOUT_ENTRY };

#endif
