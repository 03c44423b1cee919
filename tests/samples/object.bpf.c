/* The source of object-v1.o, which must keep working unchanged. Never rebuild that file. */
#include <bpf.h>

SEC("many=do_sched_setscheduler policy param->sched_priority@user $comm d=4 e=5 f=6 g=7 h=8 i=9 "
    "j=10 k=11 l=12 m=13 n=14 o=15 p=16")
int many(void* ctx, int err, int policy, short priority, const char* name, long d, long e, long f,
         long g, long h, long i, long j, long k, long l, long m, long n, long o, long p) {
    bpf_printk("policy %d, priority %d, name %s, last %ld, sum %ld", policy, priority, name, p,
               d + e + f + g + h + i + j + k + l + m + n + o + p);
    return 1;
}
