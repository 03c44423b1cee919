#include "loader/function_trace.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/reader.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/processes.h"
#include "common/kernel/running.h"
#include "common/kernel/tracefs.h"
#include "loader/attach/teardown.h"
#include "loader/map.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

extern "C" {
#include <kbuffer.h>
}

namespace probec {
namespace {

constexpr std::string_view instance_prefix = "probec_";

// The kernel's struct ftrace_entry. From Linux 6.15, the argument registers may follow.
struct FunctionEntry {
    static constexpr u16 own_type = 1; // TRACE_FN
    enum Flag : u8 { InHardirq = 0x08, InSoftirq = 0x10, InNmi = 0x40 };

    u16 type;
    u8 flags;
    u8 preempt_count;
    u32 thread;
    u64 address;
    u64 return_address;
};

std::string threads_of(const std::vector<int>& pids) {
    std::vector<std::string> threads;
    for (const int pid : with_descendants(pids))
        if (pid != getpid())
            std::ranges::move(list_directory(fmt::format("/proc/{}/task", pid)),
                              std::back_inserter(threads));
    return join(threads, " ");
}

u8 interrupt_level(const FunctionEntry& entry) {
    if ((entry.flags & FunctionEntry::InNmi) != 0)
        return 3;
    if ((entry.flags & FunctionEntry::InHardirq) != 0)
        return 2;
    return (entry.flags & FunctionEntry::InSoftirq) != 0 ? 1 : 0;
}

} // namespace

FunctionTrace::FunctionTrace(const std::vector<int>& pids, bool follows_command, u64 buffer_kib) {
    constexpr u64 all_buffers_kib = 128 << 10;
    constexpr u64 first_namespace = 0xeffffffc; // PROC_PID_INIT_INO
    const Progress progress("switching on the function tracer");
    const Timer timer("function tracer");
    if (struct stat status{};
        stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != first_namespace)
        fail("the function tracer does not know this PID namespace's numbers",
             "run it outside the container, and follow its process with -p");
    const std::string tracers =
        try_read_file(tracefs_path("available_tracers")).value_or("function");
    if (std::ranges::count(words(tracers), "function") == 0)
        fail("this kernel has no function tracer", "build it with CONFIG_FUNCTION_TRACER");
    if (try_read_file("/proc/sys/kernel/ftrace_enabled") == "0\n")
        fail("ftrace is switched off", "run 'sysctl kernel.ftrace_enabled=1'");
    const int guardian = create();
    switch_ = open_file("tracing_on", O_WRONLY);
    set_on(false);
    set("trace_clock", "mono");
    set("buffer_size_kb",
        std::to_string(buffer_kib != 0
                           ? buffer_kib
                           : std::clamp<u64>(all_buffers_kib / possible_cpus(), 2048, 32768)));
    if (faccessat(folder_.get(), "options/func-args", F_OK, 0) == 0)
        set("options/func-args", "1");
    if (follows_command || !pids.empty()) {
        set("options/function-fork", "1");
        // An empty list would mean all tasks, and the guardian only sleeps.
        set("set_ftrace_pid", fmt::format("{} {}", guardian, threads_of(pids)));
        pids_ = open_file("set_ftrace_pid", O_WRONLY | O_APPEND);
    } else {
        set("set_ftrace_notrace_pid", std::to_string(getpid()));
    }
    set("current_tracer", "function");
    for (u32 cpu = 0; cpu < possible_cpus(); cpu++)
        cpus_.push_back({cpu, open_file(fmt::format("per_cpu/cpu{}/trace_pipe_raw", cpu),
                                        O_RDONLY | O_NONBLOCK)});
}

// Returns the guardian's process ID. An instance is named by its maker's process ID and a time.
int FunctionTrace::create() {
    constexpr useconds_t pause = 50'000;
    const std::string name = fmt::format("{}{}_{}", instance_prefix, getpid(), monotonic_time());
    const Fd instances(open(tracefs_path("instances").c_str(), O_DIRECTORY | O_CLOEXEC));
    int ends[2];
    if (!instances || pipe2(ends, O_CLOEXEC) != 0)
        fail_errno("cannot open tracefs's instances", "run it as root");
    const Fd watched(ends[0]);
    lifeline_ = Fd(ends[1]);
    for (const std::string& old : list_directory(tracefs_path("instances")))
        if (old.starts_with(instance_prefix) &&
            !is_directory(fmt::format("/proc/{}", split(old, '_')[1])))
            unlinkat(instances.get(), old.c_str(), AT_REMOVEDIR);
    // Its name lacks "probec", so that `pkill -9 probec` spares it.
    const int guardian = run_detached("ftrace-guardian", {watched.get(), instances.get()}, [&] {
        for (char byte = 0; ::read(watched.get(), &byte, 1) != 0;) {
        }
        while (unlinkat(instances.get(), name.c_str(), AT_REMOVEDIR) != 0 && errno == EBUSY)
            usleep(pause);
    });
    if (guardian == 0 || mkdirat(instances.get(), name.c_str(), S_IRWXU) != 0 ||
        !(folder_ = Fd(openat(instances.get(), name.c_str(), O_DIRECTORY | O_CLOEXEC))))
        fail_errno("cannot make an instance of the function tracer", "run it as root");
    return guardian;
}

Fd FunctionTrace::open_file(const std::string& name, int flags) const {
    Fd file(openat(folder_.get(), name.c_str(), flags | O_CLOEXEC));
    if (!file)
        fail_errno(fmt::format("cannot open the function tracer's '{}'", name),
                   "run it as root, on a kernel with CONFIG_DYNAMIC_FTRACE");
    return file;
}

void FunctionTrace::set(const char* name, const std::string& value) const {
    if (write(open_file(name, O_WRONLY).get(), value.data(), value.size()) < 0)
        fail_errno(fmt::format("cannot set the function tracer's '{}'", name),
                   errno == ENOMEM ? "lower --buffer-size"
                                   : "check whether the kernel is locked down");
}

void FunctionTrace::set_on(bool is_on) const {
    std::ignore = write(switch_.get(), is_on ? "1" : "0", 1);
}

void FunctionTrace::add_self() const {
    char digits[16];
    const char* end = std::to_chars(digits, std::end(digits), getpid()).ptr;
    std::ignore = write(pids_.get(), digits, static_cast<size_t>(end - digits));
}

std::vector<Range> FunctionTrace::read(const Receiver& receive) {
    constexpr size_t most_pages = 16384; // so that a busy CPU cannot keep the reader
    const Handle<kbuffer, kbuffer_free> parser(
        kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE));
    std::vector<u8> page(static_cast<size_t>(getpagesize()));
    std::vector<Range> gaps;
    const u64 now = monotonic_time();
    for (Cpu& cpu : cpus_)
        for (size_t pages = 0; pages < most_pages && cpu.last_time <= now &&
                               ::read(cpu.pages.get(), page.data(), page.size()) > 0;
             pages++) {
            kbuffer_load_subbuffer(parser.get(), page.data());
            unsigned long long time = 0;
            const bool follows_gap = kbuffer_missed_events(parser.get()) != 0;
            void* data = kbuffer_read_event(parser.get(), &time);
            if (follows_gap)
                gaps.push_back({cpu.last_time, time});
            for (; data != nullptr; data = kbuffer_next_event(parser.get(), &time)) {
                Reader reader({static_cast<const u8*>(data),
                               static_cast<size_t>(kbuffer_event_size(parser.get()))},
                              "the function tracer's record");
                if (reader.left() < sizeof(FunctionEntry))
                    continue;
                const auto entry = reader.read<FunctionEntry>();
                TracedStep step{cpu.last_time = time, entry.address, entry.return_address};
                step.level = interrupt_level(entry);
                if (step.has_arguments = reader.left() >= sizeof step.arguments; step.has_arguments)
                    step.arguments = reader.read<decltype(step.arguments)>();
                if (entry.type == FunctionEntry::own_type)
                    receive(entry.thread != 0 ? entry.thread : ~cpu.number, step);
            }
        }
    return gaps;
}

} // namespace probec
