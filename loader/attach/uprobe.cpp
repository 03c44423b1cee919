// uprobes and uretprobes, made with the uprobe PMU: closing the BPF link, or exiting, removes them.
#include "common/base/file.h"
#include "loader/attach/links.h"
#include "loader/environment.h"

namespace probec {
namespace {

Attachment attach_uprobe(const AttachRequest& request) {
    static const u32 pmu = pmu_type("uprobe").value_or(PERF_TYPE_MAX);
    const AttachPoint& point = request.points[0];
    const std::string& path = point.site->target->name;
    perf_event_attr event{.type = pmu, .config = point.mechanism == &mechanism::uretprobe};
    constexpr unsigned semaphore_shift = 32; // the PMU's ref_ctr_offset
    event.config |= point.site->semaphore << semaphore_shift;
    event.config1 = reinterpret_cast<u64>(path.c_str());
    event.config2 = point.address.offset;
    // The kernel checks the instruction only when it installs the breakpoint in some process, and a
    // refusal after the attach is silent. Mapping the file here makes it check during the attach.
    const Mapping code = Mapping::of_file(path, false);
    return link_perf_event(event, request.program, point.cookie());
}

} // namespace

const Mechanism mechanism::uprobe{"uprobe", BPF_PROG_TYPE_KPROBE, {}, attach_uprobe, "uprobe"};
const Mechanism mechanism::uretprobe{
    "uretprobe", BPF_PROG_TYPE_KPROBE, {}, attach_uprobe, "uprobe"};

} // namespace probec
