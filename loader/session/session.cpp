#include "loader/session/session.h"
#include "common/base/reader.h"
#include "common/base/report.h"
#include "common/kernel/running.h"
#include <unistd.h>

namespace probec {

Session::Session(const Plan& plan, SessionOptions options)
    : plan_(plan), options_(std::move(options)),
      policy_{[](Feature feature) { return running_kernel().has(feature); },
              options_.loader.stacks.frames != 0,
              options_.is_profiled,
              options_.mechanism,
              options_.mechanism != MechanismChoice::Auto || preempts_kernel_code(),
              running_kernel_btf},
      first_points_(attach_points(plan, 0, policy_)),
      loader_(timed("load", [&] { return Loader(plan, first_points_, options_.loader); })),
      state_(loader_.runtime().state()), perf_buffers_(options_.loader.buffer_bytes) {}

// Where the kernel refuses a trampoline, the site gets a kprobe.
Refusals Session::attach(std::span<const AttachPoint> points) {
    Refusals refusals = loader_.attach(points);
    AttachPolicy next_best = policy_;
    next_best.choice = MechanismChoice::KprobeMulti;
    for (const size_t site : loader_.take_refused_trampolines()) {
        if (policy_.choice == MechanismChoice::Trampoline || options_.loader.verbose)
            inform("the kernel refused a trampoline for " + plan_.sites[site].site.symbol +
                   ", so it gets a kprobe");
        refusals.merge(loader_.attach(plan_attachment(plan_, site, next_best)));
    }
    return refusals;
}

Refusals Session::arm() {
    rings_ = set_up_maps(loader_.scripts(), options_.maps, perf_buffers_);
    const Timer timer("attach");
    return attach(first_points_);
}

Refusals Session::arm_from(size_t first_site) {
    return attach(attach_points(plan_, first_site, policy_));
}

void Session::run_handlers(Trigger::Kind kind) {
    for (const PlannedSite& planned : plan_.sites)
        if (planned.site.trigger.kind == kind)
            loader_.run_once(planned);
}

void Session::begin() {
    for (ScriptObject& script : loader_.scripts())
        script.pins().make();
    run_handlers(Trigger::Kind::Begin);
}

void Session::keep_pins() {
    for (ScriptObject& script : loader_.scripts())
        script.pins().keep();
}

Ring::Receiver Session::keep_record() {
    return [this](Bytes record) {
        Reader reader(record, "an event");
        const auto header = reader.read<probec_record>();
        if (header.kind != PROBEC_RECORD_BATCH)
            timeline_.add(header, reader.take(reader.left()));
        while (!reader.done()) {
            const u64 size = reader.read<u64>() - sizeof header;
            const auto own = reader.read<probec_record>();
            timeline_.add(own, reader.take(size));
        }
    };
}

// Drains every buffer into the timeline. False if it stopped at an uncommitted record.
bool Session::gather() {
    const bool complete = loader_.runtime().ring().read(keep_record());
    perf_buffers_.read(timeline_);
    // These records have no time, task or CPU of their own.
    for (ScriptRing& own : rings_)
        own.ring.read([&, now = monotonic_time()](Bytes record) {
            timeline_.add({.time = now,
                           .site = own.channel,
                           .cpu = static_cast<u32>(PROBEC_NO_CPU),
                           .kind = PROBEC_RECORD_RING,
                           .context = PROBEC_CONTEXT_UNKNOWN},
                          record);
        });
    return complete;
}

bool Session::read_until(u64 time, const Timeline::Receiver& receive) {
    const bool complete = gather();
    if (complete)
        timeline_.release(time, receive);
    return complete;
}

std::vector<int> Session::descriptors() {
    std::vector<int> all = perf_buffers_.descriptors();
    all.push_back(loader_.runtime().ring().wake_descriptor());
    for (const ScriptRing& own : rings_)
        all.push_back(own.ring.wake_descriptor());
    return all;
}

void Session::end(bool waits, const Timeline::Receiver& receive) {
    constexpr u64 patience = 200'000'000;
    timed("detach", [&] { loader_.disarm_all(waits); });
    run_handlers(Trigger::Kind::End);
    // Twice, because PerfRing::is_alive() can take two calls to notice that a CPU went offline.
    revive_cpus();
    revive_cpus();
    // Handlers that were running when `enabled` was cleared may not have committed their records.
    for (const u64 deadline = monotonic_time() + patience;
         !gather() && monotonic_time() < deadline;)
        usleep(1000);
    unfinished_ = loader_.runtime().ring().read_past_unfinished(keep_record());
    timeline_.release(~u64{0}, receive);
}

} // namespace probec
