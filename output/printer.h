#pragma once

#include "output/options.h"
#include "output/recording_file.h"
#include "output/writer.h"

#include <deque>
#include <functional>
#include <map>

namespace probec {

// Sends events to standard output or a recording, within the limits on their number.
class Printer {
public:
    Printer(OutputOptions options, const Value::Members& header);
    // Supplies the header during playback, where it is read after the Printer is constructed.
    void describe_run(const Value::Members& header) { writer_->begin(header); }

    // Called before each write, and repeatedly while a write is stalled. Returning false during a
    // stall abandons the output.
    using KeepWaiting = std::function<bool(bool is_stalled)>;
    // Call once the run has started. Nothing is written before this.
    void start(KeepWaiting keeps_waiting = {});
    // Detects a closed output pipe without waiting for the next write to fail.
    void check_reader();
    // `event.origin` must stay valid until `finish`.
    void add(Event&& event);
    void add(const Event& event) { add(Event(event)); }
    // Prints the events that `keep_last` has kept, and then this one.
    void add_after_last(const Event& event);
    void add(const Summary& summary);
    void flush();
    void finish(const std::vector<Diagnostic>& losses);

    // With max_per_probe, the run ends once `count` probes have reached that limit.
    void expect_probes(size_t count) { probes_left_ = count; }
    [[nodiscard]] bool has_enough() const;
    [[nodiscard]] bool is_recording() const { return file_ != nullptr; }

private:
    void write(const Event& event);
    [[nodiscard]] int descriptor() const;

    OutputOptions options_;
    std::unique_ptr<RecordingFile> file_;
    std::unique_ptr<Writer> writer_;
    std::unique_ptr<Writer> page_;
    KeepWaiting keeps_waiting_;
    std::deque<Event> last_;
    std::map<std::string, u64> per_probe_;
    std::optional<size_t> probes_left_;
    u64 taken_ = 0;
    u64 written_ = 0;
    bool started_ = false;
    bool closed_ = false;
};

} // namespace probec
