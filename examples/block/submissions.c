/* Who reads or writes which sectors? */
#include <bpf.h>
#include <linux/bio.h>

PROBE("submit_bio") {
    pr_info("%s %s %u sectors of %pg at %llu\n", current->comm,
            op_is_write(bio_op(bio)) ? "writes" : "reads", bio_sectors(bio), bio->bi_bdev,
            bio->bi_iter.bi_sector);
}
