// Probes in tracefs's kprobe_events. They alone can name a module that is not loaded yet, and the
// kernel arms them before its init code runs.
//
// They are global, and outlive their maker. So a guardian process removes them once probec has
// ended, however it did, and each run first removes any that are left of a run whose guardian was
// killed too.
#pragma once

#include "common/base/fd.h"

#include "common/base/ints.h"
#include <optional>
#include <string>

namespace probec {

class KprobeEvents {
public:
    KprobeEvents() = default;
    KprobeEvents(const KprobeEvents&) = delete;
    KprobeEvents& operator=(const KprobeEvents&) = delete;
    // Removes those that nothing is attached to any more, and leaves the rest to the guardian.
    ~KprobeEvents();

    // `place` is MODULE:SYMBOL+OFFSET. Returns the new event's tracepoint ID, or else sets errno.
    std::optional<u64> add(const std::string& place, bool is_kretprobe);

private:
    void start();

    std::string group_;
    size_t count_ = 0;
    Fd file_;
    Fd lifeline_; // the guardian waits for the other end of this pipe to close
};

} // namespace probec
