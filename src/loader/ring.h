// The reader of a BPF ring buffer. libbpf's maps it twice, which is a tenth of a short run, stores
// its position after every record, and goes on for as long as the writers do.
#pragma once

#include "base/fd.h"
#include "base/file.h"

#include <functional>

namespace probec {

class Ring {
public:
    Ring(int map, size_t bytes);

    // Becomes readable when a writer asks to wake the reader.
    [[nodiscard]] int wake_descriptor() const { return waker_.get(); }
    // Passes on the waiting records. True if they included all that had been begun before the
    // call, and so all with an earlier time.
    bool read(const std::function<void(Bytes)>& receive);

private:
    Mapping own_position_;
    Mapping shared_; // a page with the writers' position, and the records
    Bytes records_;
    Fd waker_;
};

} // namespace probec
