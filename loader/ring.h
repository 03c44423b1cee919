// The reader of a BPF ring buffer. libbpf's maps it twice, which is a tenth of a short run, stores
// its position after every record, and goes on for as long as the writers do.
#pragma once

#include "common/base/fd.h"
#include "common/base/file.h"

#include <functional>

namespace probec {

class Ring {
public:
    using Receiver = std::function<void(Bytes)>;

    Ring(int map, size_t bytes);

    // Becomes readable when a writer asks to wake the reader.
    [[nodiscard]] int wake_descriptor() const { return waker_.get(); }
    // Passes on the waiting records. True if they included all that had been begun before the
    // call, and so all with an earlier time.
    bool read(const Receiver& receive);
    // For the end of a run: also passes on those behind records that are still being written, and
    // gives the number of the latter.
    u64 read_past_unfinished(const Receiver& receive);

private:
    // Gives the number of unfinished records that it met.
    u64 consume(const Receiver& receive, bool stops_at_unfinished);

    Mapping own_position_;
    Mapping shared_; // a page with the writers' position, and the records
    Bytes records_;
    Fd waker_;
};

} // namespace probec
