/* The record that results.c shares with its reader. */
#ifndef PROBEC_WHY_SHARED_H
#define PROBEC_WHY_SHARED_H

#include <linux/types.h>

struct probec_result {
    __u64 time;
    __u64 function;
    __u64 value;
    __u32 task; /* as for FunctionTrace */
    __u32 unused;
};

#endif
