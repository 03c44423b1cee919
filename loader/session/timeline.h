#pragma once

#include "common/base/ints.h"
#include "common/model/record.h"

#include <functional>
#include <vector>

namespace probec {

// Merges the records of the ring buffer and the perf buffers into time order.
class Timeline {
public:
    using Receiver = std::function<void(const probec_record&, Bytes)>;

    void add(const probec_record& header, Bytes rest);
    // Passes on the records older than `time`. Records with equal times keep their arrival order.
    void release(u64 time, const Receiver& receive);

private:
    struct Held {
        probec_record header{};
        size_t at = 0;
        size_t size = 0;
    };

    std::vector<Held> held_;
    std::vector<u8> bytes_;
};

} // namespace probec
