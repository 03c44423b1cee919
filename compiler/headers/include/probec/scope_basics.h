/* The commonest of the kernel's macros, for a PROBE in a script without the kernel's headers. The
 * structs that they name come from the debug info. */
#ifndef PROBEC_SCOPE_BASICS_H
#define PROBEC_SCOPE_BASICS_H

#include <asm-generic/errno.h>
#include <bpf.h>

#define ERESTARTSYS 512
#define ERESTARTNOINTR 513
#define ERESTARTNOHAND 514
#define ENOIOCTLCMD 515
#define ERESTART_RESTARTBLOCK 516
#define EPROBE_DEFER 517
#define ENOTSUPP 524
#define EIOCBQUEUED 529

#define MAX_ERRNO 4095
#define IS_ERR_VALUE(value) ((unsigned long)(value) >= (unsigned long)-MAX_ERRNO)
#define IS_ERR(pointer) IS_ERR_VALUE(pointer)
#define IS_ERR_OR_NULL(pointer) (!(pointer) || IS_ERR(pointer))
#define PTR_ERR(pointer) ((long)(pointer))
#define ERR_PTR(error) ((void*)(long)(error))

#ifndef pr_fmt
#define pr_fmt(format) format
#endif
#define pr_info pr_debug
#define pr_notice pr_debug
#define pr_warn pr_debug
#define pr_err pr_debug
#define pr_crit pr_debug
#define pr_alert pr_debug
#define pr_emerg pr_debug
#define KERN_DEBUG ""
#define KERN_INFO ""
#define KERN_NOTICE ""
#define KERN_WARNING ""
#define KERN_ERR ""

#define __rcu
#define likely(condition) (!!(condition))
#define unlikely(condition) (!!(condition))
#define READ_ONCE(value) (value)
#define rcu_dereference(pointer) (pointer)
#define atomic_read(atomic) ((atomic)->counter)
#define atomic64_read atomic_read
#define atomic_long_read atomic_read
#define refcount_read(count) ((unsigned int)(count)->refs.counter)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(number) (1UL << (number))
#define ntohs(number) __builtin_bswap16(number)
#define ntohl(number) __builtin_bswap32(number)
#define htons ntohs
#define htonl ntohl
#define MAJOR(device) ((unsigned int)(device) >> 20)
#define MINOR(device) ((unsigned int)(device) & 0xfffff)

void rcu_read_lock(void);
void rcu_read_unlock(void);
extern volatile unsigned long jiffies;
int strcmp(const char* a, const char* b);
int strncmp(const char* a, const char* b, unsigned long most);
int memcmp(const void* a, const void* b, unsigned long size);
char* strstr(const char* text, const char* part);
unsigned long strlen(const char* text);
unsigned long strnlen(const char* text, unsigned long most);

/* Where the page size depends on the kernel's config, newer kernels have it as an enumerator. */
#ifdef PROBEC_PAGE_SIZE
#define PAGE_SIZE ((unsigned long)PROBEC_PAGE_SIZE)
#else
#define PAGE_SIZE ((unsigned long)__PAGE_SIZE)
#endif
#define PAGE_SHIFT __builtin_ctzl(PAGE_SIZE)
#define PAGE_MASK (~(PAGE_SIZE - 1))
#define PAGE_ALIGN(address) (((address) + PAGE_SIZE - 1) & PAGE_MASK)
#define PAGE_ALIGNED(address) (((unsigned long)(address) & ~PAGE_MASK) == 0)

#define S_IFMT 0170000
#define S_ISFIFO(mode) (((mode) & S_IFMT) == 0010000)
#define S_ISCHR(mode) (((mode) & S_IFMT) == 0020000)
#define S_ISDIR(mode) (((mode) & S_IFMT) == 0040000)
#define S_ISBLK(mode) (((mode) & S_IFMT) == 0060000)
#define S_ISREG(mode) (((mode) & S_IFMT) == 0100000)
#define S_ISLNK(mode) (((mode) & S_IFMT) == 0120000)
#define S_ISSOCK(mode) (((mode) & S_IFMT) == 0140000)

#undef container_of
#define container_of(pointer, type, member)                                                        \
    ((type*)((char*)(pointer) - __builtin_offsetof(type, member)))
#define list_entry container_of
#define list_empty(head) ((head)->next == (head))
#define list_first_entry(head, type, member) container_of((head)->next, type, member)
#define list_for_each(at, head) for ((at) = (head)->next; (at) != (head); (at) = (at)->next)
#define list_for_each_entry(at, head, member)                                                      \
    for ((at) = container_of((head)->next, __typeof__(*(at)), member); &(at)->member != (head);    \
         (at) = container_of((at)->member.next, __typeof__(*(at)), member))
#define PROBEC_ENTRY_OR_NULL(node, at, member)                                                     \
    ({                                                                                             \
        void* probec_node = (node);                                                                \
        probec_node ? container_of(probec_node, __typeof__(*(at)), member) : 0;                    \
    })
#define hlist_for_each_entry(at, head, member)                                                     \
    for ((at) = PROBEC_ENTRY_OR_NULL((head)->first, at, member); (at);                             \
         (at) = PROBEC_ENTRY_OR_NULL((at)->member.next, at, member))
#define list_for_each_entry_rcu list_for_each_entry
#define hlist_for_each_entry_rcu hlist_for_each_entry

#endif
