/* The runtime of a standalone object. It follows the script, which may have included any header or
 * none, so it includes nothing and prefixes its names with probec_. See docs/formats.md. */
#ifndef PROBEC_STANDALONE_H
#define PROBEC_STANDALONE_H

#pragma clang diagnostic ignored "-Wint-conversion"
#pragma clang diagnostic ignored "-Wincompatible-pointer-types"

#define PROBEC_SECTION(name) __attribute__((section(name), used))
#define PROBEC_INLINE static inline __attribute__((always_inline))
#define PROBEC_SHARED static __attribute__((noinline))
#define PROBEC_RAW static __attribute__((naked, noinline))

typedef unsigned long long probec_word;

/* The real type of a naked PROBEC_RAW function. Those declare no parameters, because BTF would have
 * no names for them. */
typedef int probec_fetch(void* context, void* payload, probec_word slide);

struct probec_header {
    probec_word time;
    unsigned probe; /* its position among the script's specs */
    unsigned site;  /* the number in its program's name */
    unsigned cpu, pid, tid;
    unsigned unsure;
    char comm[16];
};

struct probec_call {
    probec_word task, stack_pointer, site;
};

struct probec_payload {
    probec_word words[PROBEC_PAYLOAD_BYTES / 8];
};

struct probec_draft {
    struct probec_header header;
    struct probec_payload payload;
};

struct {
    int (*type)[27]; /* BPF_MAP_TYPE_RINGBUF */
    int (*max_entries)[1 << 22];
} probec_events PROBEC_SECTION(".maps");

/* One buffer per CPU is enough: the kernel runs one kprobe program at a time on a CPU. */
struct {
    int (*type)[6]; /* BPF_MAP_TYPE_PERCPU_ARRAY */
    int (*max_entries)[1];
    unsigned* key;
    struct probec_draft* value;
} probec_drafts PROBEC_SECTION(".maps");

struct {
    int (*type)[1]; /* BPF_MAP_TYPE_HASH */
    int (*max_entries)[PROBEC_OPEN_CALLS];
    struct probec_call* key;
    struct probec_payload* value;
} probec_calls PROBEC_SECTION(".maps");

probec_word probec_mismatches; /* hits on another kernel build, which do nothing else */
probec_word probec_lost;       /* events and calls dropped because a map was full */
probec_word probec_slide;      /* the KASLR offset from link-time addresses */

static void* (*const probec_lookup)(void*, const void*) = (void*)1;
static long (*const probec_update)(void*, const void*, const void*, probec_word) = (void*)2;
static long (*const probec_delete)(void*, const void*) = (void*)3;
static probec_word (*const probec_time)(void) = (void*)5;
static unsigned (*const probec_cpu)(void) = (void*)8;
static probec_word (*const probec_ids)(void) = (void*)14;
static long (*const probec_comm)(void*, unsigned) = (void*)16;
static probec_word (*const probec_task)(void) = (void*)35;
static long (*const probec_read)(void*, unsigned, probec_word) = (void*)113;
static long (*const probec_output)(void*, const void*, probec_word, probec_word) = (void*)130;

PROBEC_INLINE probec_word probec_register(const void* context, unsigned offset) {
    return *(const probec_word*)((const char*)context + offset);
}

PROBEC_INLINE struct probec_draft* probec_own_draft(void) {
    const unsigned first = 0;
    return probec_lookup(&probec_drafts, &first);
}

/* KASLR moves the kernel by whole pages, so the probe's PC gives the offset. Finding the build ID
 * at that offset proves both that this is the right kernel and that the probe is at its site. */
PROBEC_INLINE struct probec_draft* probec_begin(const void* context, probec_word address) {
    enum { PAGE = 4096, FURTHEST_BEHIND = 8 };
    const unsigned expected[] = {PROBEC_BUILD_ID};
    unsigned found[sizeof expected / sizeof *expected];
    const probec_word distance = probec_register(context, PROBEC_PROGRAM_COUNTER) - address;
    const probec_word slide = distance & -(probec_word)PAGE;
    unsigned differs = distance - slide > FURTHEST_BEHIND;
    probec_read(found, sizeof found, PROBEC_BUILD_ID_AT + slide);
    for (unsigned i = 0; i < sizeof found / sizeof *found; i++)
        differs |= found[i] ^ expected[i];
    if (differs) {
        __sync_fetch_and_add(&probec_mismatches, 1);
        return 0;
    }
    if (probec_slide != slide)
        probec_slide = slide;
    return probec_own_draft();
}

PROBEC_INLINE void probec_save(const void* context, struct probec_draft* draft, unsigned site) {
    const struct probec_call call = {probec_task(), probec_register(context, PROBEC_STACK_POINTER),
                                     site};
    if (probec_update(&probec_calls, &call, &draft->payload, 0)) {
        probec_delete(&probec_calls, &call);
        __sync_fetch_and_add(&probec_lost, 1);
    }
}

/* Needs no build ID check: a call is saved only if its entry passed that check. */
PROBEC_INLINE struct probec_draft* probec_restore(const void* context, unsigned site,
                                                  probec_word popped) {
    const struct probec_call call = {probec_task(),
                                     probec_register(context, PROBEC_STACK_POINTER) - popped, site};
    struct probec_draft* draft = probec_own_draft();
    const void* saved = probec_lookup(&probec_calls, &call);
    if (!draft || !saved)
        return 0;
    probec_read(&draft->payload, sizeof draft->payload, (probec_word)saved);
    probec_delete(&probec_calls, &call);
    return draft;
}

PROBEC_INLINE void probec_send(struct probec_draft* draft, unsigned probe, unsigned site,
                               unsigned unsure, unsigned size) {
    const probec_word ids = probec_ids();
    draft->header = (struct probec_header){probec_time(), probe,         site,  probec_cpu(),
                                           ids >> 32,     (unsigned)ids, unsure};
    probec_comm(draft->header.comm, sizeof draft->header.comm);
    if (probec_output(&probec_events, draft, sizeof draft->header + size, 0))
        __sync_fetch_and_add(&probec_lost, 1);
}

#endif
