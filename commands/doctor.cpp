#include "commands/commands.h"
#include "commands/tracing/tracer.h"
#include "common/base/embedded.h"
#include "common/base/output.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/btf.h"
#include "common/kernel/distribution.h"
#include "common/kernel/headers.h"
#include "common/kernel/running.h"
#include "common/kernel/tracefs.h"
#include "compiler/compiler.h"
#include "loader/environment.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>

namespace probec {

std::span<const EmbeddedFile> kernel_config();

namespace {

constexpr u64 marker = 54321;

// Prints each finding as it is made, since some take a moment.
class Report {
public:
    // A failed check with `is_needed` set stops every probe; the others only disable a feature.
    void add(const char* topic, bool is_fine, const std::string& good, const std::string& bad,
             const std::string& fix, bool is_needed = false) {
        std::string text = fmt::format("{:8}{:12} {}\n",
                                       is_fine     ? "ok"
                                       : is_needed ? "FAILED"
                                                   : "warning",
                                       topic, printable(is_fine ? good : bad));
        for (const std::string_view line : split(fix, '\n'))
            text += is_fine || line.empty() ? "" : fmt::format("{:21}{}\n", "", printable(line));
        print(text);
        failed_ |= !is_fine && is_needed;
    }

    template <typename Step>
    void attempt(const char* topic, const std::string& good, Step step, bool is_needed = false) {
        try {
            step();
            add(topic, true, good, "", "");
        } catch (const Error& error) {
            add(topic, false, "", error.what(), join(error.diagnostic.notes, "\n"), is_needed);
        }
    }

    [[nodiscard]] bool failed() const { return failed_; }

private:
    bool failed_ = false;
};

// Forks a child that calls read() with an unusual count, and looks for that count in the events.
class SelfTest final : public Client {
public:
    void settle(u64 /*time*/, Printer& /*printer*/) override {
        if (std::exchange(started_, true))
            return;
        child_ = fork();
        if (static char room[marker]; child_ == 0)
            _exit(read(open("/dev/null", O_RDONLY | O_CLOEXEC), room, sizeof room) != 0);
        waitpid(child_, nullptr, 0);
    }
    void take(const probec_record& header, Bytes rest, EventMaker& maker,
              Printer& /*printer*/) override {
        const Event event = maker.make(header, rest);
        seen_ |= event.pid == static_cast<u32>(child_) &&
                 number_in(find_value(event.arguments, "count")) == marker;
    }
    [[nodiscard]] bool has_enough() const override { return seen_; }

private:
    int child_ = 0;
    bool started_ = false;
    bool seen_ = false;
};

void run_one_probe(const ResolverOptions& target) {
    const ScriptOptions options{.specs = {"module=vmlinux;vfs_read count=$arg3:u64"},
                                .resolver = target,
                                .condition = fmt::format("count == {}", marker)};

    const TraceOptions trace{.duration = 10, .buffer_kib = 64, .is_quiet = true};
    const Script script = read_script(options);
    const ScriptSection& section = script.sections[0];
    Resolver resolver(live_target(script, target, trace));
    Tracer tracer(trace);
    Plan plan;
    plan.add_probe({resolver.resolve(section.spec), section.spec, section.filter});
    SelfTest test;
    tracer.run({plan, resolver, test});
    if (!test.has_enough())
        fail("a probe on vfs_read was attached, but did not see a read",
             "check that 'sysctl kernel.ftrace_enabled' and /sys/kernel/debug/kprobes/enabled are "
             "1");
}

void check_permissions(Report& report) {
    const Permissions now = current_permissions();
    report.add("kernel", !is_too_old(now), kernel_release(),
               kernel_release() + " is older than " + oldest_kernel(), fix_for(Need::Kernel), true);
    report.add("privileges", now.may_trace,
               now.is_admin ? "CAP_SYS_ADMIN" : "CAP_BPF and CAP_PERFMON",
               "this user may not trace", "sudo probec doctor", true);
    report.add("perf events", now.is_admin || !now.forbids_perf_events, "allowed",
               "kernel.perf_event_paranoid forbids them without CAP_SYS_ADMIN",
               "sudo sysctl kernel.perf_event_paranoid=2", true);
    report.add("lockdown", !now.locked_down, "does not forbid probes",
               "confidentiality mode forbids probes",
               "boot without lockdown=confidentiality; if Secure Boot sets it: sudo mokutil "
               "--disable-validation",
               true);
    report.add("addresses", kernel_symbol_address("_text").has_value(), "visible",
               "hidden, so globals, modules and stacks cannot be read",
               "sudo sysctl kernel.kptr_restrict=1, and run as root or with CAP_SYSLOG");
}

void check_limits(Report& report) {
    constexpr rlim_t plenty = 50000;

    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    report.add("limits", limit.rlim_cur >= plenty, fmt::format("{} descriptors", limit.rlim_cur),
               fmt::format("{} descriptors, and each site takes one", limit.rlim_cur),
               "run it as root, or after 'ulimit -Hn 262144' in root's shell");
}

} // namespace

int print_kernel_config() {
    print(std::string(kernel_config()[0].text()));
    return 0;
}

int doctor_command(const ResolverOptions& options) {
    Report report;
    check_permissions(report);
    report.add("kprobes", pmu_type("kprobe").has_value(), "available",
               "the kernel lacks CONFIG_KPROBE_EVENTS", fix_for(Need::Kernel), true);
    report.add("uprobes", pmu_type("uprobe").has_value(), "available",
               "the kernel lacks CONFIG_UPROBE_EVENTS, so programs cannot be probed",
               fix_for(Need::Kernel));
    report.attempt("tracepoints", "readable", [] { find_tracepoints("sched:sched_switch"); });
    report.add("BTF", has_kernel_btf(), "available",
               "the kernel lacks CONFIG_DEBUG_INFO_BTF, which vmlinux.h and 'trace' need",
               fix_for(Need::Kernel));
    ResolverOptions running = options;
    running.traced.emplace();
    const std::string image = Resolver(running).kernel_debug_file();
    report.add("debug info", !image.empty(), image,
               "none, so there are no lines, locals or inlined calls", fix_for(Need::DebugInfo));
    const KernelHeaders headers = find_kernel_headers(kernel_release(), image, host_arch());
    report.add("headers", !headers.directories.empty(), "installed",
               "none, which only scripts that include the kernel's own headers need",
               fix_for(Need::Headers));
    report.attempt("compiler", "installed", check_compiler);
    report.attempt("clock", "finer than timer ticks", [] {
        if (const auto warning = coarse_clock())
            throw Error(*warning);
    });
    check_limits(report);
    if (report.failed())
        print(fmt::format("{:8}{:12} not run, because of the above\n", "skipped", "a real probe"));
    else
        report.attempt(
            "a real probe", "read the right count in vfs_read", [&] { run_one_probe(options); },
            true);
    return report.failed() ? 1 : 0;
}

} // namespace probec
