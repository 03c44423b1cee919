#pragma once

#include "common/base/fd.h"

#include <string>

namespace probec {

// Where a recording goes. A bad path fails at once, but the file
// takes the place of what is there only once the run has started.
class RecordingFile {
public:
    explicit RecordingFile(const std::string& path);

    // What was there gains ".old", as with perf.
    void take_place();
    [[nodiscard]] int descriptor() const { return fd_.get(); }

private:
    void require_open() const;
    std::string open_draft();

    std::string path_;
    std::string target_;
    bool is_regular_ = false;
    Fd fd_;
};

} // namespace probec
