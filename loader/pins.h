#pragma once

#include <string>
#include <vector>

namespace probec {

// The maps that a run pins in bpffs. Pinning comes last, so a run that is killed while attaching
// leaves no pins. Without keep(), as when the command cannot be run, the destructor unpins them.
class Pins {
public:
    // `directory` is that of --pin, where every map is pinned, or empty.
    explicit Pins(const std::string& directory);
    Pins(const Pins&) = delete;
    Pins& operator=(const Pins&) = delete;
    ~Pins();

    // The map's pin path, or "". `own` is the path that the map's definition asks for, or null.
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
