/* How the prologue, the runtime and the reader share the map of --count, --hist, --sum and the
 * like.
 *
 * A key is a word with the site's index and the tally's number, a word with a bit for each part
 * that is unavailable, and then the parts: one for each --by expression, and last the value. */
#ifndef PROBEC_MODEL_TALLY_H
#define PROBEC_MODEL_TALLY_H

#include <linux/types.h>

enum probec_tally_kind {
    PROBEC_TALLY_COUNT,
    PROBEC_TALLY_HISTOGRAM, /* the key has the value's bucket */
    PROBEC_TALLY_SUM,       /* for this and the rest, the key has 0 in place of the value */
    PROBEC_TALLY_AVERAGE,
    PROBEC_TALLY_MINIMUM,
    PROBEC_TALLY_MAXIMUM,
};

/* Signed values have their top bit flipped first, so that all are added and compared as unsigned.
 */
struct probec_tally {
    __u64 count;
    __u64 low_sum; /* of the low and the high 32 bits apart, so that no sum overflows */
    __u64 high_sum;
    __u64 extreme; /* the maximum, or the complement of the minimum */
};

#endif
