#pragma once

#include "common/base/ints.h"

#include <array>
#include <string>

namespace probec {

// Notices when a file is saved, whether it is written in place or replaced by a rename.
class SaveWatcher {
public:
    explicit SaveWatcher(std::string path);

    // Returns true once for each save, after the file has stayed the same for a few calls.
    bool take();

private:
    using Stamp = std::array<i64, 4>;
    [[nodiscard]] Stamp stamp() const;

    std::string path_;
    Stamp taken_;
    Stamp seen_;
    int calm_ = 0;
};

} // namespace probec
