#pragma once

#include <string>
#include <vector>

namespace probec {

struct WhyOptions {
    std::string function; // empty for system calls
    std::string condition;
    std::vector<std::string> system_calls; // as for trace's -e
    std::string error;
    bool explains_all = false;
    bool runs_again = false;
    bool compares = false;
    bool explains_drops = false;
};

} // namespace probec
