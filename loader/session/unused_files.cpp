#include "loader/session/unused_files.h"

#include "common/base/file.h"
#include "common/base/report.h"
#include "common/kernel/processes.h"

#include <fmt/core.h>
#include <sys/inotify.h>

#include <algorithm>

namespace probec {
namespace {

constexpr const char* advice =
    "see which file it runs in /proc/PID/maps; with -p, a bare name such as libc means that one";

bool is_mapped(const std::string& path, const std::set<int>& pids) {
    return std::ranges::any_of(pids, [&](int pid) {
        return pid != getpid() &&
               std::ranges::any_of(mapped_code(pid), [&](const MappedFile& file) {
                   return same_file(file.path, path);
               });
    });
}

} // namespace

UnusedFiles::UnusedFiles(const Plan& plan, const std::vector<int>& pids, bool traces_everything) {
    std::set<std::string> paths;
    for (const PlannedSite& planned : plan.sites)
        if (planned.site.target->kind == Target::Kind::Program)
            paths.insert(planned.site.target->name);
    for (const std::string& path : paths) {
        if (is_mapped(path, traces_everything ? all_processes() : with_descendants(pids)))
            continue;
        if (!pids.empty() && !traces_everything) {
            warn(fmt::format(
                     "no traced process maps '{}' now; its probes fire only if one loads it", path),
                 advice);
            continue;
        }
        if (!opens_)
            opens_ = Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
        if (const int watch = inotify_add_watch(opens_.get(), path.c_str(), IN_OPEN | IN_ONESHOT);
            watch >= 0)
            unmapped_[watch] = path;
    }
}

void UnusedFiles::add_to(std::vector<Diagnostic>& warnings) {
    for (inotify_event event{}; opens_ && read(opens_.get(), &event, sizeof event) > 0;)
        unmapped_.erase(event.wd);
    for (const auto& [watch, path] : unmapped_)
        warnings.push_back(diagnose(
            fmt::format("nothing ran or loaded '{}', so its probes could not fire", path), advice));
}

} // namespace probec
