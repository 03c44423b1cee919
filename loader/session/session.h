// A plan that is live in the kernel, and its records in the order of their times.
#pragma once

#include "loader/loader.h"
#include "loader/session/map_setup.h"
#include "loader/session/perf_buffers.h"
#include "loader/session/timeline.h"

namespace probec {

struct SessionOptions {
    LoaderOptions loader;
    MapSetup maps;
    bool is_profiled = false;
};

class Session {
public:
    // Loads the script and the runtime. `object` may be null, and `plan` may gain sites later.
    Session(const BpfObject* object, const Plan& plan, SessionOptions options);

    // Fills in the script's maps, and attaches the plan. Handlers stay off.
    [[nodiscard]] Refusals arm();
    // Attaches the sites that the plan has gained, from this index on.
    [[nodiscard]] Refusals arm_from(size_t first_site);
    // Makes the pins, and runs the BEGIN handlers.
    void begin();
    // The run has started, so the pins are to outlive it.
    void keep_pins();

    // Passes on the records from before `time`. False if one of them is still being written.
    bool read_until(u64 time, const Timeline::Receiver& receive);
    // One of them becomes readable as its buffer fills.
    [[nodiscard]] std::vector<int> descriptors();
    // Gives perf buffers to the CPUs that have come online, and says whether there were any.
    bool revive_cpus() { return perf_buffers_.revive(timeline_); }

    // Detaches, runs the END handlers, and passes on all that is left. Unless it `waits`, the
    // kernel may remove the probes in the background.
    void end(bool waits, const Timeline::Receiver& receive);
    // A warning for each way in which it has missed something.
    [[nodiscard]] std::vector<Diagnostic> losses() const;

    [[nodiscard]] Loader& loader() { return loader_; }
    [[nodiscard]] PerfBuffers& perf_buffers() { return perf_buffers_; }
    [[nodiscard]] volatile probec_state& state() const { return state_; }

private:
    [[nodiscard]] std::vector<AttachPoint> points_from(size_t first_site) const;
    void run_handlers(Trigger::Kind kind);
    Ring::Receiver keep_record();
    bool gather();

    const Plan& plan_;
    SessionOptions options_;
    std::vector<AttachPoint> first_points_;
    Loader loader_;
    volatile probec_state& state_;
    PerfBuffers perf_buffers_;
    Timeline timeline_;
    u64 unfinished_ = 0; // records that were begun and never committed
};

} // namespace probec
