/* The attach cookie, which tells a program where it was hit. Both BPF C and C++ include this.
 *
 * The low half is the site's index in the plan. Above that are a probec_exit_kind and the flags. */
#ifndef PROBEC_MODEL_COOKIE_H
#define PROBEC_MODEL_COOKIE_H

enum probec_exit_kind {
    PROBEC_EXIT_RETURN,       /* a return instruction */
    PROBEC_EXIT_AFTER_CALL,   /* the instruction after a call of the function */
    PROBEC_EXIT_RETURN_PROBE, /* the return address is replaced here */
    /* The rest end no call. A function that is entered without the jump has another caller. */
    PROBEC_EXIT_TAIL_JUMP,
    PROBEC_EXIT_TAIL_ENTRY,
    PROBEC_EXIT_RESTART, /* a jump back to the entry, which is no second call */
};

enum {
    PROBEC_COOKIE_SHIFT = 32,
    PROBEC_COOKIE_EXIT_KIND = 0xff,
    PROBEC_COOKIE_OWN_EXIT = 0x100,   /* a return counts even if its entry was not seen */
    PROBEC_COOKIE_IN_PROGRAM = 0x200, /* and not in the kernel */
    PROBEC_COOKIE_DISPATCHED = 0x400, /* the low half is the start of a table of sites */
};

/* What probec_restore gives. */
enum probec_pairing { PROBEC_NO_CALL, PROBEC_PAIRED, PROBEC_WITHOUT_ENTRY };

#endif
