/* How does each request end? */
#include <bpf.h>
#include <linux/blk-mq.h>
#include <linux/blkdev.h>

PROBE("blk_update_request") {
    pr_info("%s: %u of %u bytes at sector %llu, status %d\n", req->q->disk->disk_name, nr_bytes,
            blk_rq_bytes(req), blk_rq_pos(req), error);
}
