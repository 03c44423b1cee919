// Draws each outermost call with the calls and lines beneath it, as bars along its time.
#pragma once

#include "output/event.h"

#include <map>

namespace probec {

class CallPictures {
public:
    // Events other than a function's are ignored.
    void add(const Event& event);
    [[nodiscard]] bool is_empty() const { return count_ == 0; }
    [[nodiscard]] std::string sections() const;

private:
    struct Bar {
        u64 depth = 0;
        Range times;
        std::string label;
        std::string tip;
    };
    struct Task {
        std::vector<Bar> bars;
        std::map<u64, std::string> entries; // the text of the open call at each depth
    };

    void draw(const Event& event, const std::vector<Bar>& bars);

    std::map<u32, Task> tasks_;
    std::string drawn_;
    u64 count_ = 0;
};

// Text for an element or an attribute.
std::string escaped(std::string_view text);

} // namespace probec
