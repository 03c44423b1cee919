#pragma once

#include "common/base/ints.h"
#include "common/model/record.h"

#include <functional>
#include <vector>

namespace probec {

// Holds records until all earlier ones are known to have come, and passes them on by time.
class Timeline {
public:
    using Receiver = std::function<void(const probec_record&, Bytes)>;

    void add(const probec_record& header, Bytes rest);
    // Passes on those from before `time`. Equal times keep the order in which they came.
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
