/* Comes first in a script that has a PROBE. It replaces those of the kernel's macros and functions
 * that use assembly or have side effects.
 *
 * A macro here stays in force when a system header defines the same name. A function
 * probec_instead_NAME is called wherever a PROBE calls NAME. */
#ifndef PROBEC_SCOPE_H
#define PROBEC_SCOPE_H

#define PROBEC_JOIN(a, b, c) a##b##_##c
#define PROBEC_HANDLER(line, number) PROBEC_JOIN(probe_, line, number)
#define PROBE(point)                                                                               \
    __attribute__((__section__(point), __used__)) void PROBEC_HANDLER(__LINE__, __COUNTER__)(      \
        void* probec_context, unsigned long long probec_unavailable,                               \
        const unsigned long long* probec_arguments)

/* The compiler lowers these; see compiler/passes. */
int probec_available(int, ...);
int probec_is_variable(const volatile void* address);
void probec_bug(void);
int probec_printk(const char* format, ...) __attribute__((__format__(__printf__, 1, 2)));
int probec_warn(const char* format, ...) __attribute__((__format__(__printf__, 1, 2)));
void dump_stack(void);
extern const char probec_function[];

/* For an expression of the command line that has a macro; see probes/names/expand_macros.h. */
void probec_translate(unsigned long long value);
#define PROBEC_TRANSLATE(...)                                                                      \
    __auto_type probec_result = (__VA_ARGS__);                                                     \
    probec_translate((unsigned long long)probec_result)

#define AVAILABLE(value) probec_available(0, (value))
#define __func__ probec_function

#define PROBEC_ROUTINE static inline __attribute__((__always_inline__, __used__))
#define PROBEC_HELPER(result, number, ...) ((result(*)(__VA_ARGS__))(number))

/* Every load from the traced code's memory becomes this. Kernel addresses have the top bit set. */
PROBEC_ROUTINE long probec_read(void* to, unsigned int size, long from) {
    enum { READ_USER = 112, READ_KERNEL = 113 };
    if (from < 0)
        return PROBEC_HELPER(long, READ_KERNEL, void*, unsigned int, long)(to, size, from);
    return PROBEC_HELPER(long, READ_USER, void*, unsigned int, long)(to, size, from);
}

/* A zero that neither the optimiser nor the verifier can tell is one. */
PROBEC_ROUTINE unsigned long probec_hidden_zero(void) {
    enum { CURRENT_TASK = 35 };
    return PROBEC_HELPER(unsigned long, CURRENT_TASK, void)() -
           PROBEC_HELPER(unsigned long, CURRENT_TASK, void)();
}

/* Printing */

/* The verifier checks a global function once, however many paths and turns of a loop call it. So
 * the compiler makes a copy of this for each message that fits, with that message's constants. */
struct probec_block {
    unsigned long long words[17];
};
void probec_end_block(struct probec_block* block, unsigned long long site);
__attribute__((__noinline__)) int probec_send(struct probec_block* block, unsigned long long site) {
    if (block)
        probec_end_block(block, site);
    return 0;
}

#define printk probec_printk
#define printk_once probec_printk
#define printk_ratelimited probec_printk
#define printk_deferred probec_printk
#define trace_printk probec_printk
#define bpf_printk probec_printk
#define pr_debug(format, ...) probec_printk(pr_fmt(format), ##__VA_ARGS__)
#define pr_devel pr_debug
#define pr_debug_ratelimited pr_debug

#define PROBEC_DEVICE_PRINTK(device, format, ...)                                                  \
    ({                                                                                             \
        __auto_type probec_of = (device);                                                          \
        probec_printk("%s %s: " format,                                                            \
                      probec_of->driver  ? probec_of->driver->name                                 \
                      : probec_of->bus   ? probec_of->bus->name                                    \
                      : probec_of->class ? probec_of->class->name                                  \
                                         : "",                                                     \
                      probec_of->init_name ?: probec_of->kobj.name, ##__VA_ARGS__);                \
    })
#define dev_err PROBEC_DEVICE_PRINTK
#define dev_warn PROBEC_DEVICE_PRINTK
#define dev_notice PROBEC_DEVICE_PRINTK
#define dev_info PROBEC_DEVICE_PRINTK
#define dev_dbg PROBEC_DEVICE_PRINTK

#define WARN(condition, format, ...)                                                               \
    ({                                                                                             \
        const int probec_holds = !!(condition);                                                    \
        if (probec_holds)                                                                          \
            probec_warn("WARNING: " format, ##__VA_ARGS__);                                        \
        probec_holds;                                                                              \
    })
#define WARN_ONCE(condition, ...)                                                                  \
    ({                                                                                             \
        static _Bool probec_warned;                                                                \
        const int probec_holds_now = !!(condition);                                                \
        WARN(probec_holds_now && !probec_warned && (probec_warned = 1), __VA_ARGS__);              \
        probec_holds_now;                                                                          \
    })
#define WARN_ON(condition) WARN(condition, "%s", #condition)
#define WARN_ON_ONCE(condition) WARN_ONCE(condition, "%s", #condition)
#define BUG() probec_bug()
#define BUG_ON(condition) ((condition) ? probec_bug() : (void)0)
#define RCU_LOCKDEP_WARN(condition, text) ((void)0)

/* The task and the CPU */

#define current (PROBEC_HELPER(struct task_struct*, 35, void)())
#define raw_smp_processor_id() (PROBEC_HELPER(int, 8, void)())
#define smp_processor_id raw_smp_processor_id

/* The name of a per-CPU variable means this CPU's copy. A per-CPU pointer is still an offset. */
extern unsigned long probec_cpu_offsets[] __asm__("__per_cpu_offset");
#define PROBEC_MOVED(pointer, distance) ((__typeof__(*(pointer))*)((char*)(pointer) + (distance)))
#define PROBEC_THIS_OFFSET probec_cpu_offsets[raw_smp_processor_id()]
#define raw_cpu_ptr(pointer)                                                                       \
    PROBEC_MOVED(pointer, probec_is_variable(pointer) ? 0 : PROBEC_THIS_OFFSET)
#define per_cpu_ptr(pointer, cpu)                                                                  \
    PROBEC_MOVED(pointer,                                                                          \
                 probec_cpu_offsets[cpu] - (probec_is_variable(pointer) ? PROBEC_THIS_OFFSET : 0))
#define per_cpu(variable, cpu) (*per_cpu_ptr(&(variable), cpu))
#define this_cpu_ptr raw_cpu_ptr
#define raw_cpu_read(variable) (*raw_cpu_ptr(&(variable)))
#define this_cpu_read raw_cpu_read
#define __this_cpu_read raw_cpu_read
#define this_cpu_read_stable raw_cpu_read

/* A probe takes no lock and orders nothing. */

#define smp_mb() ((void)0)
#define smp_rmb() ((void)0)
#define smp_load_acquire(pointer) (*(pointer))
#define array_index_nospec(index, size) (index)
#define static_branch_likely(key) (*(const int*)(key) > 0)
#define static_branch_unlikely static_branch_likely

PROBEC_ROUTINE void probec_instead_rcu_read_lock(void) {}
PROBEC_ROUTINE void probec_instead_rcu_read_unlock(void) {}
PROBEC_ROUTINE _Bool probec_instead_static_key_false(const int* key) {
    return *key > 0;
}
PROBEC_ROUTINE _Bool probec_instead_static_key_true(const int* key) {
    return *key > 0;
}
PROBEC_ROUTINE long long probec_instead_ktime_get(void) {
    return PROBEC_HELPER(long long, 5, void)();
}

/* Bits */

#define test_bit(bit, words)                                                                       \
    ({                                                                                             \
        const unsigned long probec_bit = (bit);                                                    \
        (_Bool)(((const unsigned long*)(words))[probec_bit / 64] >> (probec_bit % 64) & 1);        \
    })

PROBEC_ROUTINE unsigned long probec_instead___arch_hweight64(unsigned long long word) {
    return __builtin_popcountll(word);
}
PROBEC_ROUTINE unsigned int probec_instead___arch_hweight32(unsigned int word) {
    return __builtin_popcount(word);
}
PROBEC_ROUTINE int probec_instead_fls64(unsigned long long word) {
    word |= word >> 1;
    word |= word >> 2;
    word |= word >> 4;
    word |= word >> 8;
    word |= word >> 16;
    return __builtin_popcountll(word | word >> 32);
}
PROBEC_ROUTINE int probec_instead_fls(unsigned int word) {
    return probec_instead_fls64(word);
}
PROBEC_ROUTINE unsigned long probec_instead___fls(unsigned long word) {
    return probec_instead_fls64(word) - 1;
}
PROBEC_ROUTINE unsigned long probec_instead_variable__ffs(unsigned long word) {
    return probec_instead___fls(word & -word);
}
PROBEC_ROUTINE int probec_instead_variable_ffs(int word) {
    return probec_instead_fls(word & -(unsigned int)word);
}

/* Strings. Each test for a NUL is an exit of its own, so that a literal bounds the loop. */

PROBEC_ROUTINE unsigned long probec_instead_strnlen(const char* text, unsigned long most) {
    unsigned long size = 0;
    while (size < most && text[size])
        size++;
    return size;
}
PROBEC_ROUTINE unsigned long probec_instead_strlen(const char* text) {
    unsigned long size = 0;
    while (text[size])
        size++;
    return size;
}
PROBEC_ROUTINE int probec_instead_strncmp(const unsigned char* a, const unsigned char* b,
                                          unsigned long most) {
    for (unsigned long i = 0; i < most; i++) {
        const unsigned char x = a[i];
        const unsigned char y = b[i];
        if (!y)
            return x != 0;
        if (!x)
            return -1;
        if (x != y)
            return x < y ? -1 : 1;
    }
    return 0;
}
PROBEC_ROUTINE int probec_instead_strcmp(const unsigned char* a, const unsigned char* b) {
    return probec_instead_strncmp(a, b, -1UL);
}
PROBEC_ROUTINE int probec_instead_memcmp(const unsigned char* a, const unsigned char* b,
                                         unsigned long size) {
    for (unsigned long i = 0; i < size; i++) {
        const int difference = a[i] - b[i];
        if (difference)
            return difference;
    }
    return 0;
}
PROBEC_ROUTINE const char* probec_instead_strstr(const char* text, const char* part) {
    for (;; text++)
        for (unsigned long i = 0;; i++) {
            const char wanted = part[i];
            if (!wanted)
                return text;
            const char found = text[i];
            if (!found)
                return 0;
            if (found != wanted)
                break;
        }
}

#endif
