#include "commands/trace/call_tracer.h"

#include "commands/trace/decode_number.h"
#include "common/base/embedded.h"
#include "common/base/reader.h"
#include "common/kernel/facts.h"
#include "loader/programs.h"
#include "output/decode.h"

#include <bpf/bpf.h>

#include "common/kernel/running.h"
#include <algorithm>

namespace probec {

std::span<const EmbeddedFile> calls_object();

namespace {

void take_pieces(Reader& reader, Call& call, bool on_exit) {
    for (u32 retried = 0; !reader.done();) {
        const auto piece = reader.read<probec_piece>();
        if (piece.is_retry != 0 && (retried >> piece.argument & 1) == 0) {
            retried |= 1U << piece.argument;
            std::erase_if(call.pieces,
                          [&](const CallPiece& old) { return old.argument == piece.argument; });
        }
        CallPiece& own =
            call.pieces.emplace_back(CallPiece{piece.argument, on_exit && piece.is_retry == 0});
        if (const auto size = static_cast<u64>(piece.size); piece.size >= 0)
            own.bytes = text_of(reader.take(round_up(size, 8)).first(size));
    }
}

void name_signal(Value::Members& arguments) {
    for (NamedValue& argument : arguments)
        if (const auto number = number_in(&argument.value); number && argument.name == "sig")
            argument.value = named_value("signal", *number);
}

Value milliseconds(u64 nanoseconds) {
    return {static_cast<double>(nanoseconds) / 1e6};
}

probec_call_total sum_of(Bytes per_cpu) {
    probec_call_total sum{};
    for (Reader reader(per_cpu, "a total"); !reader.done();)
        if (const auto own = reader.read<probec_call_total>(); own.calls != 0)
            sum = {sum.calls + own.calls, sum.errors + own.errors, sum.time + own.time,
                   sum.calls != 0 ? std::min(sum.shortest, own.shortest) : own.shortest,
                   std::max(sum.longest, own.longest)};
    return sum;
}

class CallTracer final : public Client {
public:
    CallTracer(const CallOptions& options, CallObserver observer)
        : options_(options), queue_(options, std::move(observer)) {}

    void arm(Loader& loader) override {
        if (table_.types().btf() == nullptr)
            fail("tracing system calls needs the kernel's BTF", boot_with_btf);
        LibbpfObject& object = object_.emplace("probec", bytes_of(calls_object()[0].text()));
        probec_call_settings settings = call_settings(options_, table_.types().btf()->raw());
        settings.execve_slot = table_.slot_of("execve").value_or(0);
        bpf_map__set_initial_value(object.map(".data"), &settings, sizeof settings);
        const bool is_raw = !running_kernel().has(Feature::PreemptibleRawTracepoints);
        for (const char* name : {"probec_raw_enter", "probec_raw_leave"})
            bpf_program__set_autoload(object.program(name), is_raw);
        for (const char* name : {"probec_enter", "probec_leave"})
            bpf_program__set_autoload(object.program(name), !is_raw);
        Runtime& runtime = loader.runtime();
        runtime.load_sharing_maps(object);
        ask_for_numbers();
        fill_plans();
        runtime.attach(object, "probec_exec", "sched_process_exec");
        if (is_raw) {
            runtime.attach(object, "probec_raw_leave", "sys_exit");
            runtime.attach(object, "probec_raw_enter", "sys_enter");
        } else {
            runtime.attach(object, "probec_leave", "raw_syscalls:sys_exit");
            runtime.attach(object, "probec_enter", "raw_syscalls:sys_enter");
        }
    }

    [[nodiscard]] bool has_late_records() const override { return true; }

    void take(const probec_record& header, Bytes rest, EventMaker& maker,
              Printer& printer) override {
        queue_.release(header.time, printer);
        if (header.kind != PROBEC_RECORD_CALL) {
            Event event = maker.make(header, rest);
            if (event.origin->site == "signal:signal_deliver" && event.origin->name == "signal")
                name_signal(event.arguments);
            queue_.add(std::move(event));
            return;
        }
        Reader reader(rest, "an event");
        const auto head = reader.read<probec_call>();
        if (head.part == PROBEC_CALL_ENTRY) {
            const CallSignature& signature = table_.signature(header.site, head.number);
            CallQueue::Entry& entry = queue_.begin(
                head.task, event_from(header, Event::Kind::Call, signature.origin), signature);
            entry.call.values = reader.read<CallValues>();
            take_pieces(reader, entry.call, false);
            if (auto stack = stacks_.extract(head.task);
                stack && stack.mapped().first == head.began)
                entry.event.stack = std::move(stack.mapped().second);
            return;
        }
        if (head.part == PROBEC_CALL_STACK) {
            stacks_[head.task] = {head.began, maker.stack(header, rest)};
            return;
        }
        CallQueue::Entry* entry = queue_.find(head.task);
        if (entry == nullptr || entry->event.time != head.began)
            return; // its entry was lost, which is counted
        if (head.part == PROBEC_CALL_EXIT && head.number != 0 &&
            may_have_skipped_exit(head.began, header.time)) {
            queue_.end(head.task, std::nullopt, header.time);
            return;
        }
        const i64 result = head.part == PROBEC_CALL_EXIT ? reader.read<i64>() : 0;
        take_pieces(reader, entry->call, true);
        if (head.part == PROBEC_CALL_EXIT)
            queue_.end(head.task, result, header.time);
    }

    void settle(u64 time, Printer& printer) override { queue_.release(time, printer); }
    void finish(Printer& printer, std::vector<Diagnostic>& /*losses*/) override {
        queue_.finish(printer);
    }

    std::vector<Summary> summaries() override {
        if (!options_.counts)
            return {};
        std::multimap<u64, Summary::Row, std::greater<>> by_time;
        for_each_entry(map("probec_totals"), [&](Bytes key, Bytes value) {
            const probec_call_total sum = sum_of(value);
            if (sum.calls == 0)
                return;
            const auto slot = Reader(key, "a total").read<u32>();
            const bool is_beyond = (slot + 1) % PROBEC_CALL_NUMBERS == 0;
            by_time.emplace(
                sum.time,
                Summary::Row{word((is_beyond ? "(unknown)" : table_.signature(slot).origin.name) +
                                  (slot >= PROBEC_CALL_NUMBERS ? " (32-bit)" : "")),
                             {Value::Members{{"calls", {u64{sum.calls}}},
                                             {"errors", {u64{sum.errors}}},
                                             {"total_ms", milliseconds(sum.time)},
                                             {"min_ms", milliseconds(sum.shortest)},
                                             {"avg_ms", milliseconds(sum.time / sum.calls)},
                                             {"max_ms", milliseconds(sum.longest)}}}});
        });
        Summary summary{.kind = Summary::Kind::Table, .name = "system calls"};
        for (auto& [time, row] : by_time)
            summary.rows.push_back(std::move(row));
        return {summary};
    }

private:
    [[nodiscard]] Map map(const char* name) const {
        return describe_map(name, bpf_map__fd(object_->map(name)));
    }

    void ask_for_numbers() {
        if (table_.unnumbered().empty())
            return;
        const CallNumbers numbers;
        for (const std::string& name : table_.unnumbered())
            if (const auto number = numbers.find(name))
                table_.add(name, *number);
    }

    // Whether a sys_exit may have been skipped between these times. The kernel skips perf event
    // programs on a CPU where a task was preempted inside bpf(). If it skipped a call's exit and
    // the next entry, the exit that arrives belongs to another call.
    bool may_have_skipped_exit(u64 began, u64 ended) {
        if (ended > skips_counted_at_) {
            const u64 now = monotonic_time();
            const u64 skips =
                program_info(bpf_program__fd(object_->program("probec_leave"))).recursion_misses;
            if (std::exchange(skipped_exits_, skips) != skips)
                skipping_times_.push_back({skips_counted_at_, monotonic_time()});
            skips_counted_at_ = now;
        }
        const auto later = std::ranges::lower_bound(skipping_times_, began, {}, &Range::end);
        return later != skipping_times_.end() && later->begin <= ended;
    }

    void fill_plans() {
        const auto is_selected = table_.select(options_.selections);
        std::vector<u32> slots;
        std::vector<probec_call_plan> plans;
        for (u32 slot = 0; slot < 2 * PROBEC_CALL_NUMBERS; slot++)
            if (is_selected(slot)) {
                slots.push_back(slot);
                plans.push_back(table_.names().contains(slot)
                                    ? plan_call(table_.signature(slot), options_)
                                    : probec_call_plan{1});
            }
        auto count = static_cast<u32>(slots.size());
        if (bpf_map_update_batch(map("probec_plans").fd, slots.data(), plans.data(), &count,
                                 nullptr) != 0)
            fail_errno("cannot tell the kernel which calls to trace");
    }

    const CallOptions& options_;
    CallTable table_;
    CallQueue queue_;
    std::optional<LibbpfObject> object_;
    u64 skipped_exits_ = 0;
    u64 skips_counted_at_ = 0;
    std::vector<Range> skipping_times_; // when skipped_exits_ grew
    // By task: the start time and stack of a call whose entry record comes next.
    std::unordered_map<u64, std::pair<u64, CallStack>> stacks_;
};

} // namespace

std::unique_ptr<Client> call_tracer(const CallOptions& options, CallObserver observer) {
    return std::make_unique<CallTracer>(options, std::move(observer));
}

} // namespace probec
