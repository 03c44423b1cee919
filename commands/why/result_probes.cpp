#include "commands/why/result_probes.h"

#include "commands/why/bpf/shared.h"
#include "common/base/embedded.h"
#include "common/base/reader.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/btf.h"
#include "common/kernel/facts.h"
#include "common/kernel/tracefs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fmt/core.h>

#include <unordered_set>

namespace probec {

std::span<const EmbeddedFile> results_object();

namespace {

// Those that return nothing, and those that run as part of a probe or where RCU is not watching.
class Unwanted {
public:
    Unwanted() {
        for (u32 id = 1; types_ && id < btf__type_cnt(types_.get()); id++)
            if (const btf_type* type = btf__type_by_id(types_.get(), id);
                btf_is_func(type) && btf__type_by_id(types_.get(), type->type)->type == 0)
                void_.insert(btf__name_by_offset(types_.get(), type->name_off));
    }

    [[nodiscard]] bool has(std::string_view name) const {
        return void_.contains(name.substr(0, name.find('.'))) || name.find("idle") != npos ||
               name.find("from_kernel_nofault") != npos ||
               std::ranges::any_of(prefixes_,
                                   [&](std::string_view one) { return name.starts_with(one); });
    }

private:
    SharedBtf types_ = running_kernel_btf();
    std::unordered_set<std::string_view> void_;
    std::vector<std::string_view> prefixes_ =
        words("__ftrace_invalid rcu_ __rcu_ bpf_dispatcher _raw_ __htab_map_lookup lookup_nulls "
              "is_endbr");
};

// From lines such as "ffffffffc0001004 name [module]", which Linux has had since 6.5.
std::vector<unsigned long> functions_with_results(const std::string& module) {
    const std::string listing =
        try_read_file(tracefs_path("available_filter_functions_addrs")).value_or("");
    const Unwanted unwanted;
    std::vector<unsigned long> addresses;
    for (const std::string_view line : split(listing, '\n'))
        if (const auto parts = words(line); parts.size() >= 2 && !unwanted.has(parts[1]) &&
                                            (parts.size() == 2 || parts[2] == '[' + module + ']'))
            addresses.push_back(parse_number(parts[0], 16).value_or(0));
    return addresses;
}

} // namespace

ResultProbes::ResultProbes() : object_("probec", bytes_of(results_object()[0].text())) {}

std::unique_ptr<ResultProbes> ResultProbes::attach(Runtime& runtime, const std::string& module) {
    if (!running_kernel().has(Feature::KprobeMulti))
        return nullptr;
    const Progress progress("attaching return probes");
    const Timer timer("return probes");
    std::vector<unsigned long> addresses = functions_with_results(module);
    if (addresses.empty())
        return nullptr;
    std::unique_ptr<ResultProbes> made(new ResultProbes);
    LibbpfObject& object = made->object_;
    runtime.load_sharing_maps(object);
    const bpf_map* results = object.map("probec_results");
    made->ring_ = std::make_unique<Ring>(bpf_map__fd(results), bpf_map__max_entries(results));
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.kprobe_multi.flags = BPF_F_KPROBE_MULTI_RETURN;
    options.kprobe_multi.cnt = static_cast<u32>(addresses.size());
    options.kprobe_multi.addrs = addresses.data();
    Fd link(bpf_link_create(bpf_program__fd(object.program("probec_returned")), 0,
                            BPF_TRACE_KPROBE_MULTI, &options));
    if (!link) {
        warn(
            fmt::format("the kernel refused return probes on its functions: {}", errno_text(errno)),
            "more answers will be unsure; --again settles them");
        return nullptr;
    }
    runtime.adopt(std::move(link));
    return made;
}

void ResultProbes::read(const FunctionTrace::Receiver& receive) {
    ring_->read([&](Bytes record) {
        const auto result = Reader(record, "a result").read<probec_result>();
        receive(result.task, {.time = result.time,
                              .address = result.function,
                              .value = result.value,
                              .kind = TracedStep::Kind::Return});
    });
}

} // namespace probec
