#include "loader/attach/kprobe_events.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kernel/running.h"
#include "common/kernel/tracefs.h"
#include "loader/attach/links.h"
#include "loader/attach/teardown.h"

#include <fcntl.h>
#include <fmt/core.h>

namespace probec {
namespace {

constexpr std::string_view group_prefix = "probec_";

bool write_command(const Fd& file, const std::string& command) {
    return write(file.get(), command.data(), command.size()) >= 0;
}

// The events of a group are numbered from 0, and removed from the last. False while one is in use.
bool remove_group(const Fd& file, const std::string& group, size_t most) {
    for (size_t number = most; number-- > 0;)
        if (!write_command(file, fmt::format("-:{}/site{}\n", group, number)) && errno == EBUSY)
            return false;
    return true;
}

// A group is named by its maker's process ID and a time.
void remove_abandoned_groups(const Fd& file) {
    const std::string events = try_read_file(tracefs_path("kprobe_events")).value_or("");
    for (const std::string_view line : split(events, '\n')) {
        const std::string_view name = line.substr(0, line.find(' ')).substr(line.find(':') + 1);
        if (name.starts_with(group_prefix) &&
            !is_directory(fmt::format("/proc/{}", split(name, '_')[1])))
            write_command(file, fmt::format("-:{}\n", name));
    }
}

Attachment attach_early(const AttachRequest& request) {
    const AttachPoint& point = request.points[0];
    const Site& site = *point.site;
    const auto id =
        request.events.add(fmt::format("{}:{}+{}", site.target->name, site.symbol,
                                       site.offset + point.address.offset - site.attach_at.offset),
                           point.mechanism == &mechanism::early_kretprobe);
    return id ? link_tracepoint(*id, request.program, point.cookie()) : Attachment{{}, errno};
}

} // namespace

const Mechanism mechanism::early_kprobe{"kprobe_events", BPF_PROG_TYPE_KPROBE, {}, attach_early};
const Mechanism mechanism::early_kretprobe{"kprobe_events", BPF_PROG_TYPE_KPROBE, {}, attach_early};

KprobeEvents::~KprobeEvents() {
    if (file_)
        remove_group(file_, group_, count_);
}

// The guardian gets a byte before each event is added, and so knows how many to remove.
void KprobeEvents::start() {
    constexpr useconds_t pause = 50'000;
    group_ = fmt::format("{}{}_{}", group_prefix, getpid(), monotonic_time());
    file_ = Fd(open(tracefs_path("kprobe_events").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    int ends[2];
    if (!file_ || pipe2(ends, O_CLOEXEC) != 0)
        fail_errno("cannot add a probe to kprobe_events",
                   "load the module first, or run it as root");
    const Fd watched(ends[0]);
    lifeline_ = Fd(ends[1]);
    remove_abandoned_groups(file_);
    // Its name lacks "probec", so that `pkill -9 probec` spares it.
    if (run_detached("kprobe-guardian", {watched.get(), file_.get()}, [&] {
            size_t count = 0;
            for (char byte = 0; read(watched.get(), &byte, 1) > 0;)
                count++;
            while (!remove_group(file_, group_, count))
                usleep(pause);
        }) == 0)
        fail_errno("cannot start the process that removes probes from kprobe_events",
                   "load the module first");
}

std::optional<u64> KprobeEvents::add(const std::string& place, bool is_kretprobe) {
    if (!lifeline_)
        start();
    const std::string name = fmt::format("site{}", count_++);
    if (!write_command(lifeline_, "+") ||
        !write_command(file_,
                       fmt::format("{}:{}/{} {}\n", is_kretprobe ? 'r' : 'p', group_, name, place)))
        return std::nullopt;
    return tracepoint_format(group_ + ':' + name).value_or(TraceFormat{}).id;
}

} // namespace probec
