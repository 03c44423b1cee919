#pragma once

#include "common/base/ints.h"
#include <string>

namespace probec {

struct OutputOptions {
    enum class Layout : u8 { Text, Json, Folded, PerfScript, Perfetto, Html };
    Layout layout = Layout::Text;
    std::string recording; // a path, or "-"
    std::string page;      // the path of an HTML page to write in addition
    u64 max_events = 0;
    u64 max_per_probe = 0;
    u64 keep_last = 0; // print only the last N events, at a trigger and when the run ends
};

} // namespace probec
