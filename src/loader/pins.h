#pragma once

#include <string>
#include <vector>

namespace probec {

// The pins that a run makes. Unless they are kept, they go again, as after a failure to start.
class Pins {
public:
    // `directory` is where all maps go, or empty.
    explicit Pins(const std::string& directory);
    Pins(const Pins&) = delete;
    Pins& operator=(const Pins&) = delete;
    ~Pins();

    // Where the map is to be pinned, or nothing. `own` is the path that its definition asks for.
    std::string claim(const std::string& map, const char* own);
    void keep() { made_.clear(); }

private:
    std::string directory_;
    std::vector<std::string> made_;
};

} // namespace probec
