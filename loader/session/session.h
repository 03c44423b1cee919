// A plan that is loaded in the kernel. It delivers the plan's records in time order.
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
    MechanismChoice mechanism = MechanismChoice::KprobeMulti;
};

class Session {
public:
    // Loads the scripts and the runtime. `plan` may gain sites later.
    Session(const Plan& plan, SessionOptions options);

    // Fills in the script's maps and attaches the plan. The handlers stay disabled.
    [[nodiscard]] Refusals arm();
    // Attaches the sites from `first_site` on, which were added to the plan after arm().
    [[nodiscard]] Refusals arm_from(size_t first_site);
    // Pins the maps, and runs the BEGIN handlers.
    void begin();
    // Makes the pins outlive probec. Call it once the run has started.
    void keep_pins();

    // Passes on the records older than `time`. If a ring buffer record is still uncommitted, it
    // passes on none and returns false.
    bool read_until(u64 time, const Timeline::Receiver& receive);
    // Descriptors to poll: each becomes readable when its buffer is filling up.
    [[nodiscard]] std::vector<int> descriptors();
    // Reopens the perf buffers of CPUs that have come online. Returns whether there were any.
    bool revive_cpus() { return perf_buffers_.revive(timeline_); }

    // Detaches, runs the END handlers, and passes on the remaining records. Unless `waits` is set,
    // the probes may be removed in the background.
    void end(bool waits, const Timeline::Receiver& receive);
    // A warning for each kind of lost event or missed hit.
    [[nodiscard]] std::vector<Diagnostic> losses() const;

    [[nodiscard]] const AttachPolicy& policy() const { return policy_; }
    [[nodiscard]] Loader& loader() { return loader_; }
    [[nodiscard]] PerfBuffers& perf_buffers() { return perf_buffers_; }
    [[nodiscard]] volatile probec_state& state() const { return state_; }

private:
    Refusals attach(std::span<const AttachPoint> points);
    void run_handlers(Trigger::Kind kind);
    Ring::Receiver keep_record();
    bool gather();

    const Plan& plan_;
    SessionOptions options_;
    AttachPolicy policy_;
    std::vector<AttachPoint> first_points_;
    Loader loader_;
    volatile probec_state& state_;
    PerfBuffers perf_buffers_;
    std::vector<ScriptRing> rings_;
    Timeline timeline_;
    u64 unfinished_ = 0; // records that were reserved but never committed
};

} // namespace probec
