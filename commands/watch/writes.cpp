// `watch --writes`: reports each write to a variable, or to a member of one object.
#include "commands/commands.h"
#include "commands/inspect/readings.h"
#include "commands/tracing/tracer.h"
#include "commands/watch/watch_plan.h"
#include "commands/watch/watchpoints.h"
#include "commands/watch/write_plan.h"
#include "common/base/reader.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/elf/symbols.h"
#include "common/kernel/running.h"
#include "output/decode.h"
#include "prologue/condition.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include <list>

namespace probec {
namespace {

struct Watch {
    u64 number = 0;
    const Origin* origin = nullptr;
    Argument argument;
    Range bytes;
    u64 owner = 0;
    std::vector<u8> contents;
    u64 read_at = 0; // the time of the first contents
    std::vector<size_t> watchpoints;
    Value::Members found_by; // the arguments of the hit that began it

    [[nodiscard]] Value value() const {
        const Expr* scalar = std::get_if<Expr>(&*argument.location);
        if (scalar == nullptr)
            return copied_value(*argument.type, contents);
        const u64 loaded = Reader(contents, "a watched value").number(contents.size());
        const Expr known = substitute(*scalar, [&](const Node& node) {
            return node.op == Op::Load ? std::optional(expr::constant(loaded)) : std::nullopt;
        });
        return constant_of(known) ? scalar_value(*argument.type, known->value) : Value{};
    }

    // Takes the watched bytes of the word at `address`.
    void update(u64 address, u64 word) {
        for (u64 at = address; at < address + sizeof word; at++, word >>= 8)
            if (bytes.contains(at))
                contents[at - bytes.begin] = static_cast<u8>(word);
    }
};

// A scalar is aligned. Anything else may need every watchpoint.
size_t most_pieces(const Argument& variable) {
    return variable.type->is_copied() ? PROBEC_WATCHPOINTS : 1;
}

class WriteWatcher final : public Client {
public:
    WriteWatcher(const WritePlan& plan, size_t frames) : plan_(plan), frames_(frames) {
        for (const WatchedValue& value : plan.values)
            origins_.push_back({value.label});
    }

    void arm(Loader& loader) override {
        loader_ = &loader;
        size_t wanted = plan_.has_from ? PROBEC_WATCHPOINTS : 0;
        for (size_t i = 0; !plan_.has_from && i < plan_.values.size(); i++)
            wanted += most_pieces(plan_.values[i].variable);
        watchpoints_.emplace(loader.runtime(), wanted, plan_.has_from);
        for (size_t i = 0; !plan_.has_from && i < plan_.values.size(); i++) {
            const WatchedValue& value = plan_.values[i];
            if (begin_watch(i, value.variable, address_of_variable(value), 0) == nullptr)
                fail(fmt::format("the four debug registers are used up before '{}'", value.label),
                     "watch fewer values, or smaller ones: each register covers 8 aligned bytes");
            inform(fmt::format("watching {} at {:#x}, which is {}", value.label,
                               watches_.back().bytes.begin, to_text(watches_.back().value())));
        }
    }

    void take(const probec_record& header, Bytes rest, EventMaker& maker,
              Printer& printer) override {
        if (header.kind == PROBEC_RECORD_WRITE) {
            take_write(header, rest, maker, printer);
            return;
        }
        const PlannedSite& planned = plan_.plan.sites.at(header.site);
        if (plan_.has_from && planned.probe == 0) {
            take_object(header, rest, maker, printer);
            return;
        }
        // An argument that both probes have says which object's watch ends.
        const Value::Members arguments = decode_arguments(rest, planned.site, planned.layout);
        end_watches(header, "end", printer, [&](const Watch& watch) {
            return std::ranges::all_of(arguments, [&](const NamedValue& one) {
                const Value* own = find_value(watch.found_by, one.name);
                return own == nullptr || to_text(*own) == to_text(one.value);
            });
        });
    }

    [[nodiscard]] bool has_enough() const override { return !plan_.has_from && watches_.empty(); }

    void finish(Printer& /*printer*/, std::vector<Diagnostic>& losses) override {
        if (const u64 missed = watchpoints_->finish(); missed != 0)
            losses.push_back(
                diagnose(fmt::format("missed {}, so an old value may be from an earlier one",
                                     counted(missed, "write")),
                         "the kernel runs no program for a write that BPF makes, or during bpf()"));
        if (plan_.has_from && count_ == 0)
            losses.push_back(diagnose("no hit of --from gave an object, so nothing was watched",
                                      "check its point, and --if"));
    }

private:
    u64 address_of_variable(const WatchedValue& value) {
        const std::function<Expr(const Expr&)> evaluate = [&](const Expr& tree) {
            return substitute(tree, [&](const Node& node) -> std::optional<Expr> {
                if (node.op == Op::Address)
                    return expr::constant(
                        loader_->addresses().require(*value.target, {node.base, node.value}));
                if (node.op != Op::Load)
                    return std::nullopt;
                const auto word =
                    watchpoints_->peek(constant_of(evaluate(node.operands[0])).value_or(0));
                return word ? expr::constant(extend_bits(*word, node.value * 8, false))
                            : expr::failure();
            });
        };
        const auto address = constant_of(evaluate(footprint_of(value.variable)->address));
        if (!address || !watchpoints_->peek(*address & ~u64{7}))
            fail(fmt::format("'{}' cannot be read", value.label),
                 "a pointer on the way to it is null or stale");
        return *address;
    }

    // Null if there are too few watchpoints left.
    Watch* begin_watch(size_t index, const Argument& argument, u64 address, u64 owner) {
        const Range bytes{address, address + footprint_of(argument)->size};
        const std::vector<Range> pieces = Watchpoints::pieces_of(bytes);
        if (users_.size() + pieces.size() > watchpoints_->count())
            return nullptr;
        Watch& watch = watches_.emplace_back(Watch{++count_, &origins_[index], argument, bytes,
                                                   owner, std::vector<u8>(bytes.end - bytes.begin),
                                                   monotonic_time()});
        for (size_t number = 0; watch.watchpoints.size() < pieces.size(); number++)
            if (users_.try_emplace(number, &watch).second) {
                const Range piece = pieces[watch.watchpoints.size()];
                watch.update(piece.begin & ~u64{7},
                             watchpoints_->peek(piece.begin & ~u64{7}).value_or(0));
                watchpoints_->watch(number, piece, owner);
                watch.watchpoints.push_back(number);
            }
        return &watch;
    }

    static Event event_of(const probec_record& header, const Watch& watch, const char* kind) {
        Event event = event_from(header, Event::Kind::Write, *watch.origin);
        event.details = {{"event", word(kind)},
                         {"object", {watch.number}},
                         {"address", {Value::Pointer{watch.bytes.begin}}}};
        return event;
    }

    void take_object(const probec_record& header, Bytes rest, EventMaker& maker, Printer& printer) {
        const PlannedSite& planned = plan_.plan.sites.at(header.site);
        const Readings readings(header, rest, planned, maker);
        const u64 owner = readings.number(owner_argument);
        const bool is_new = std::ranges::count(watches_, owner, &Watch::owner) == 0;
        for (size_t i = 0; is_new && i < plan_.values.size(); i++) {
            const WatchedValue& value = plan_.values[i];
            const u64 address = readings.number(address_argument(value.argument));
            const Value& first = *readings.find(value.argument);
            if (!is_available(first) || static_cast<i64>(address) >= 0)
                continue;
            Watch* watch =
                begin_watch(i, planned.site.arguments[argument_index(planned.site, value.argument)],
                            address, owner);
            if (watch == nullptr) {
                if (!std::exchange(has_run_out_, true))
                    warn(fmt::format("the four debug registers are used up, so {} at {:#x} and "
                                     "later ones are not watched",
                                     value.label, address),
                         "narrow --from with --if, or end a watch with --until");
                continue;
            }
            watch->found_by = decode_arguments(rest, planned.site, planned.layout);
            Event event = event_of(header, *watch, "start");
            event.details.push_back({"new", first});
            printer.add(std::move(event));
            if (to_text(first) == to_text(watch->value()))
                continue;
            event = event_of(header, *watch, "write");
            event.details.insert(event.details.end(),
                                 {{"old", first}, {"new", watch->value()}, {"function", {}}});
            printer.add(std::move(event));
        }
        const i64 one = 1; // this lets the task go on
        bpf_map_update_elem(loader_->runtime().marks().fd, &owner, &one, BPF_ANY);
    }

    void take_write(const probec_record& header, Bytes rest, EventMaker& maker, Printer& printer) {
        const auto write = Reader(rest, "a write").read<probec_write>();
        const auto user = users_.find(header.site);
        if (user == users_.end() || write.word >= user->second->bytes.end ||
            write.word + 8 <= user->second->bytes.begin)
            return; // its watch has ended
        Watch& watch = *user->second;
        if (write.is_free != 0) {
            end_watches(header, "free", printer,
                        [owner = watch.owner](const Watch& one) { return one.owner == owner; });
            return;
        }
        if (header.time < watch.read_at)
            return; // the watchpoint was still that of the last object at this address
        Event event = event_of(header, watch, "write");
        event.details.push_back({"old", watch.value()});
        watch.update(write.word, write.value);
        event.details.push_back({"new", watch.value()});
        for (NamedValue& detail : event.details)
            maker.name_code(detail.value, header.pid);
        CallStack& stack = event.stack.emplace(maker.stack(header, rest));
        // A header's helper, such as i_size_write(), says less than the line that calls it.
        const auto writer = std::ranges::find_if(stack, [](const StackFrame& frame) {
            return !frame.inlined || !frame.file.ends_with(".h");
        });
        const StackFrame own = writer != stack.end() ? *writer : StackFrame{.symbol = "?"};
        event.details.insert(
            event.details.end(),
            {{"function",
              word(own.symbol.empty() ? "?" : std::string(parse_symbol_name(own.symbol).function))},
             {"file", optional_word(own.file)},
             {"line", own.line != 0 ? Value{own.line} : Value{}}});
        stack.resize(std::min(stack.size(), frames_));
        printer.add(std::move(event));
    }

    void end_watches(const probec_record& header, const char* kind, Printer& printer,
                     const std::function<bool(const Watch&)>& ends) {
        std::erase_if(watches_, [&](const Watch& watch) {
            if (!ends(watch))
                return false;
            for (const size_t number : watch.watchpoints) {
                watchpoints_->stop(number);
                users_.erase(number);
            }
            if (plan_.has_from)
                bpf_map_delete_elem(loader_->runtime().marks().fd, &watch.owner);
            printer.add(event_of(header, watch, kind));
            return true;
        });
    }

    const WritePlan& plan_;
    size_t frames_; // to show
    std::vector<Origin> origins_;
    Loader* loader_ = nullptr;
    std::optional<Watchpoints> watchpoints_;
    std::list<Watch> watches_;
    std::map<size_t, Watch*> users_; // by watchpoint
    u64 count_ = 0;
    bool has_run_out_ = false;
};

} // namespace

int watch_writes_command(const Inspecting<WatchOptions>& given) {
    constexpr u32 usual_frames = 12;
    TraceOptions options = given.trace;
    options.stacks.frames =
        std::max(options.stacks.frames, usual_frames); // the writer is among them
    options.reads_kernel = true;
    const Script script = read_writes(given.own);
    Resolver resolver(live_target(script, given.resolver, options));
    Tracer tracer(options);
    WritePlan plan = plan_writes(given.own, script, resolver);
    WriteWatcher watcher(plan,
                         given.trace.stacks.frames != 0 ? given.trace.stacks.frames : usual_frames);
    return tracer.run({plan.plan, resolver, watcher});
}

} // namespace probec
