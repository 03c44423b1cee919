#pragma once

#include "common/base/fd.h"

#include <string>

namespace probec {

// The output file of a recording. A bad path fails at once, but an existing file is replaced only
// once the run has started.
class RecordingFile {
public:
    explicit RecordingFile(const std::string& path);

    // Creates the file. An existing one is renamed to PATH.old, as perf record does.
    void create_and_rotate();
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
