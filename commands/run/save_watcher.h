#pragma once

#include "common/base/ints.h"

#include <array>
#include <string>

namespace probec {

// Notices when a file is saved, whether in place or by putting another there.
class SaveWatcher {
public:
    explicit SaveWatcher(std::string path);

    // True once for each save, when the file has been left alone for a moment.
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
