#pragma once

#include "base/fd.h"

#include <string>

namespace probec {

// Where a recording goes. It is opened beside `path` at once, so that a bad path fails early, and
// takes the place of what is there only once the run has started.
class RecordingFile {
public:
    explicit RecordingFile(const std::string& path);
    RecordingFile(const RecordingFile&) = delete;
    RecordingFile& operator=(const RecordingFile&) = delete;
    ~RecordingFile();

    // What was there gains ".old", as with perf.
    void take_place();
    [[nodiscard]] int descriptor() const { return fd_.get(); }

private:
    std::string target_;
    std::string draft_; // empty for a device or a pipe, and once it is in place
    Fd fd_;
};

} // namespace probec
