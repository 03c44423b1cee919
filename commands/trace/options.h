#pragma once

#include "common/base/ints.h"

#include <optional>
#include <string>
#include <vector>

namespace probec {

struct CallOptions {
    std::vector<std::string> selections; // as for -e
    u64 string_bytes = 32;
    bool shows_paths = false;
    bool only_failures = false;
    double least_milliseconds = 0;
    bool prints = true;
    std::optional<bool> shows_signals; // unset: in text, if all calls are shown
    bool counts = false;

    [[nodiscard]] bool filters() const { return only_failures || least_milliseconds != 0; }
    [[nodiscard]] u64 least_duration() const { return static_cast<u64>(least_milliseconds * 1e6); }
};

} // namespace probec
