// Reads a BPF ring buffer. libbpf's reader maps the data twice, which costs a tenth of a short run,
// stores the consumer position after every record, and does not return while producers keep up.
#pragma once

#include "common/base/fd.h"
#include "common/base/file.h"

#include <functional>

namespace probec {

class Ring {
public:
    using Receiver = std::function<void(Bytes)>;

    Ring(int map, size_t bytes);

    // An epoll descriptor that becomes readable when a BPF program wakes the consumer.
    [[nodiscard]] int wake_descriptor() const { return waker_.get(); }
    // Passes on the committed records, stopping at one that is still reserved. Returns true if it
    // met none, in which case every record reserved before the call has been delivered.
    bool read(const Receiver& receive);
    // For the end of a run: as read(), but skips uncommitted records and returns their number.
    u64 read_past_unfinished(const Receiver& receive);

private:
    // Returns the number of records that it found with BPF_RINGBUF_BUSY_BIT set.
    u64 consume(const Receiver& receive, bool stops_at_unfinished);

    Mapping own_position_;
    Mapping shared_; // the producer position's page, then the data pages
    Bytes records_;
    Fd waker_;
};

} // namespace probec
