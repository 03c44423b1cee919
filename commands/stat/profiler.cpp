#include "commands/stat/profiler.h"

#include "commands/stat/bpf/shared.h"
#include "common/base/embedded.h"
#include "common/base/reader.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "loader/perf_event.h"
#include "loader/programs.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

namespace probec {

std::span<const EmbeddedFile> profile_object();

namespace {

// Attaching fentry and fexit to a program takes the kernel tens of milliseconds.
constexpr size_t most_hooked = 64;

struct Counter {
    std::string name;
    std::map<u32, Fd> by_cpu; // empty if the machine lacks this event
};

std::vector<Counter> open_counters(std::vector<std::string> names) {
    if (names.empty())
        names = {"cycles", "instructions"};
    if (names.size() > PROBEC_COUNTERS)
        fail(fmt::format("at most {} events can be counted at once", int{PROBEC_COUNTERS}),
             "name fewer");
    std::vector<Counter> counters;
    for (const std::string& name : names) {
        const auto event = perf_event_named(name);
        if (!event || name == "bpf-output") {
            const std::string hint = suggest(name, perf_event_names());
            fail(fmt::format("there is no event '{}'", name),
                 hint.empty()
                     ? "name a hardware or software event of 'perf list', or a raw one as rNNN"
                     : hint);
        }
        Counter& counter = counters.emplace_back(Counter{name});
        for (u32 cpu = 0; cpu < possible_cpus(); cpu++)
            if (Fd fd = open_perf_event(*event, cpu))
                counter.by_cpu[cpu] = std::move(fd);
            else if (errno != ENOENT && errno != ENODEV && errno != EOPNOTSUPP && errno != EINVAL)
                fail_errno(fmt::format("cannot count '{}'", name),
                           "run it with sudo, or count fewer events");
    }
    return counters;
}

[[noreturn]] void fail_for_program(const std::string& wanted,
                                   const std::vector<LoadedProgram>& all) {
    std::string list;
    for (const LoadedProgram& program : all)
        list += fmt::format("\n{:>6}  {:16} {}", program.id, program.type,
                            printable(program.function.empty() ? program.name : program.function));
    fail(fmt::format("no BPF program '{}' is loaded", wanted),
         list.empty() ? "none is; load it first" : "these are:" + list);
}

std::vector<LoadedProgram> find_programs(const std::vector<std::string>& wanted) {
    std::vector<LoadedProgram> all =
        wanted.empty() ? std::vector<LoadedProgram>{} : loaded_programs();
    const auto names = [](const std::string& name, const LoadedProgram& program) {
        return parse_number(name) == program.id || name == program.name || name == program.function;
    };
    for (const std::string& name : wanted)
        if (std::ranges::none_of(
                all, [&](const LoadedProgram& program) { return names(name, program); }))
            fail_for_program(name, all);
    std::erase_if(all, [&](const LoadedProgram& program) {
        return std::ranges::none_of(wanted,
                                    [&](const std::string& name) { return names(name, program); });
    });
    return all;
}

void accumulate(probec_profile& sum, const probec_profile& part, u64 factor) {
    sum.runs += part.runs * factor;
    sum.measured += part.measured * factor;
    sum.time += part.time * factor;
    for (size_t i = 0; i < PROBEC_COUNTERS; i++) {
        sum.counts[i] += part.counts[i] * factor;
        sum.counted[i] += part.counted[i] * factor;
    }
}

class Hooks {
public:
    // Attaches bpf/profile.c to `program` with fentry and fexit. Throws if the kernel refuses.
    Hooks(const LoadedProgram& program, const std::vector<Counter>& counters)
        : object_("probec", bytes_of(profile_object()[0].text())) {
        constexpr const char* hooks[] = {"probec_end", "probec_begin"};
        bpf_map__set_max_entries(object_.map("probec_counters"), possible_cpus() * PROBEC_COUNTERS);
        for (const char* name : hooks)
            if (bpf_program__set_attach_target(object_.program(name), program.fd.get(),
                                               program.function.c_str()) != 0)
                fail_errno("its BTF is of no use");
        object_.load();
        const Map events = map("probec_counters");
        for (u32 i = 0; i < counters.size(); i++)
            for (const auto& [cpu, fd] : counters[i].by_cpu) {
                const u32 slot = (cpu * PROBEC_COUNTERS) + i;
                const int number = fd.get();
                set_entry(events, &slot, &number);
                present_ |= 1U << i;
            }
        for (const char* name : hooks)
            if (!links_.emplace_back(
                    bpf_raw_tracepoint_open(nullptr, bpf_program__fd(object_.program(name)))))
                fail_errno("cannot attach");
    }

    void enable() const {
        const u32 first = 0;
        const probec_profiling switched_on{present_, 1};
        set_entry(map(".bss"), &first, &switched_on);
    }

    [[nodiscard]] probec_profile total() const {
        probec_profile sum{};
        for_each_entry(map("probec_profiles"), [&](Bytes /*key*/, Bytes value) {
            for (Reader reader(value, "a profile"); !reader.done();)
                accumulate(sum, reader.read<probec_profile>(), 1);
        });
        // The kernel skips fexit while another task is preempted in it; those runs count too.
        sum.runs += program_info(bpf_program__fd(object_.program("probec_end"))).recursion_misses;
        return sum;
    }

private:
    [[nodiscard]] Map map(const char* name) const {
        return describe_map(name, bpf_map__fd(object_.map(name)));
    }

    LibbpfObject object_;
    std::vector<Fd> links_;
    u32 present_ = 0;
};

struct Subject {
    LoadedProgram program;
    std::string title;
    std::unique_ptr<Hooks> hooks;
    probec_profile reported{};

    // The counts since the previous call.
    probec_profile take_profile() {
        const bpf_prog_info info = program_info(program.fd.get());
        probec_profile now =
            hooks ? hooks->total() : probec_profile{info.run_cnt, info.run_cnt, info.run_time_ns};
        accumulate(now, std::exchange(reported, now), -u64{1});
        return now;
    }
};

Summary::Row row(const std::string& name, u64 total, u64 runs) {
    return {word(name),
            {Value::Members{{"total", {total}},
                            {"per_run", runs != 0 ? Value{static_cast<double>(total) /
                                                          static_cast<double>(runs)}
                                                  : formatted("-", {})},
                            {"runs_measured", {runs}}}}};
}

Summary::Row missing_row(const std::string& name, const char* why) {
    return {word(name),
            {Value::Members{{"total", word(why)},
                            {"per_run", formatted("-", {})},
                            {"runs_measured", {u64{0}}}}}};
}

class Profiler final : public Client {
public:
    Profiler(const StatOptions& options, const Plan& plan)
        : options_(options), plan_(plan), counters_(open_counters(options.events)) {
        for (LoadedProgram& program : find_programs(options.programs)) {
            std::string title =
                fmt::format("{} (ID {})",
                            program.function.empty() ? program.name : program.function, program.id);
            subjects_.push_back({std::move(program), std::move(title)});
        }
    }

    void arm(Loader& loader) override {
        std::set<int> seen;
        for (const PlannedSite& planned : plan_.sites)
            for (const auto [fd, on_entry] : loader.programs_of(planned))
                if (seen.insert(fd).second) {
                    LoadedProgram program = describe_program(Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0)));
                    std::string title = fmt::format(
                        "{}, variant {}{} (ID {})", plan_.probes[planned.probe].probe.name,
                        planned.variant.value_or(0), on_entry ? " on entry" : "", program.id);
                    subjects_.push_back({std::move(program), std::move(title)});
                }
        Progress progress("hooking programs");
        for (Subject& subject : subjects_) {
            progress.update(static_cast<u64>(&subject - subjects_.data()), subjects_.size());
            hook(subject);
        }
        if (std::ranges::any_of(subjects_, [](const Subject& one) { return !one.hooks; }) &&
            !(statistics_ = Fd(bpf_enable_stats(BPF_STATS_RUN_TIME))))
            fail_errno("cannot switch the kernel's BPF statistics on",
                       "that takes CAP_SYS_ADMIN: run it with sudo");
        for (Subject& subject : subjects_)
            if (subject.hooks)
                subject.hooks->enable();
            else
                subject.take_profile();
    }

    [[nodiscard]] bool has_enough() const override {
        return options_.most_reports != 0 && reports_ >= options_.most_reports;
    }

    std::vector<Summary> summaries() override {
        std::vector<Summary> all;
        if (has_enough())
            return all;
        reports_++;
        for (Subject& subject : subjects_) {
            const probec_profile sum = subject.take_profile();
            Summary& summary = all.emplace_back(
                Summary{Summary::Kind::Table,
                        0,
                        subject.title,
                        {row("runs", sum.runs, sum.runs), row("time_ns", sum.time, sum.measured)}});
            for (size_t i = 0; i < counters_.size(); i++)
                summary.rows.push_back(counters_[i].by_cpu.empty()
                                           ? missing_row(counters_[i].name, "not supported")
                                       : !subject.hooks || (sum.counted[i] == 0 && sum.runs != 0)
                                           ? missing_row(counters_[i].name, "not counted")
                                           : row(counters_[i].name, sum.counts[i], sum.counted[i]));
        }
        return all;
    }

private:
    void hook(Subject& subject) {
        std::string why = "it has no BTF; compile it with -g to get them";
        if (subjects_.size() > most_hooked) {
            why =
                fmt::format("at most {} programs are hooked; name fewer to get them", most_hooked);
        } else if (!subject.program.function.empty()) {
            try {
                subject.hooks = std::make_unique<Hooks>(subject.program, counters_);
                return;
            } catch (const Error&) {
                why = subject.program.type == "tracing"
                          ? "this kernel does not hook an fentry or fexit program; attach it as a "
                            "kprobe to get them"
                          : "the kernel will not hook it; -v shows why, and a kernel with BTF and "
                            "BPF's JIT gets them";
            }
        }
        inform(fmt::format("{} gets its runs and time but no counters: {}", subject.title, why));
    }

    const StatOptions& options_;
    const Plan& plan_;
    std::vector<Counter> counters_;
    std::vector<Subject> subjects_;
    Fd statistics_;
    u64 reports_ = 0;
};

} // namespace

std::unique_ptr<Client> profiler(const StatOptions& options, const Plan& plan) {
    return std::make_unique<Profiler>(options, plan);
}

} // namespace probec
