#pragma once

#include <string>
#include <vector>

namespace probec {

// The pins that a run makes. They are made last, so that a run that is killed while it attaches
// leaves none, and unless they are kept they go again, as after a command that cannot be run.
class Pins {
public:
    // `directory` is where all maps go, or empty.
    explicit Pins(const std::string& directory);
    Pins(const Pins&) = delete;
    Pins& operator=(const Pins&) = delete;
    ~Pins();

    // Where the map belongs, or nothing. `own` is the path that its definition asks for.
    [[nodiscard]] std::string path_of(const std::string& map, const char* own) const;
    void plan(int map, std::string path) { planned_.emplace_back(map, std::move(path)); }
    void make();
    void keep() { made_.clear(); }

private:
    std::string directory_;
    std::vector<std::pair<int, std::string>> planned_;
    std::vector<std::string> made_;
};

} // namespace probec
