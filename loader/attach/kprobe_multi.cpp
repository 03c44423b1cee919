// kprobe-multi attaches one program to many function entries with a single BPF link, and a hit
// costs less than a kprobe's.
#include "loader/attach/links.h"

namespace probec {
namespace {

Attachment attach_kprobe_multi(const AttachRequest& request) {
    std::vector<unsigned long> addresses;
    std::vector<__u64> cookies;
    for (const AttachPoint& point : request.points) {
        const auto address = request.addresses.find(*point.site->target, point.address);
        if (!address)
            return {{}, EADDRNOTAVAIL};
        addresses.push_back(*address);
        cookies.push_back(point.cookie());
    }
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.kprobe_multi.cnt = static_cast<u32>(addresses.size());
    options.kprobe_multi.addrs = addresses.data();
    options.kprobe_multi.cookies = cookies.data();
    return link_from(bpf_link_create(request.program, 0, BPF_TRACE_KPROBE_MULTI, &options));
}

} // namespace

const Mechanism mechanism::kprobe_multi{.name = "kprobe-multi",
                                        .program_type = BPF_PROG_TYPE_KPROBE,
                                        .attach_type = BPF_TRACE_KPROBE_MULTI,
                                        .attach = attach_kprobe_multi,
                                        .fallback = &kprobe,
                                        .batches = true};

} // namespace probec
