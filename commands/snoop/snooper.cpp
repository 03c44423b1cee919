#include "commands/snoop/snooper.h"

#include "commands/snoop/call_events.h"
#include "commands/snoop/timing.h"
#include "common/base/text.h"
#include "common/elf/symbols.h"
#include "output/decode.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

using Role = SnoopProbe::Role;
using Kind = Event::Kind;

constexpr size_t most_held = 100000;

// How long to hold a call that is recorded only at its return: an enclosing call may yet return.
constexpr u64 patience = 1'000'000'000; // nanoseconds

struct HeldEvent {
    Event event;
    bool is_wanted = false; // belongs to a call that met the condition itself
};

struct OpenCall {
    Event entry; // without its arguments
    size_t function = 0;
    u64 began = 0;
    u64 stack_pointer = 0;
    // The call's events, and those beneath it, wait in `held` until its return gives the verdict.
    bool holds = false;
    std::vector<HeldEvent> held;
    std::optional<size_t> last_line; // index in `held`
    std::map<std::string, size_t>
        last_lines; // likewise, of each function that is inlined in it too
    // By function and name: the last value, and whether it was available at the last line.
    std::map<std::string, std::map<std::string, std::pair<Value, bool>>> locals;
};

using CallChain = std::vector<OpenCall>;

// Renumbers the depths of `events`, which are whole calls in order, starting from `depth`.
void set_depths(std::vector<Event>& events, u64 depth) {
    for (Event& event : events) {
        depth -= event.kind == Kind::Return;
        std::ranges::find(event.details, "depth", &NamedValue::name)->value = {depth};
        depth += event.kind == Kind::Entry && find_value(event.details, "note") == nullptr;
    }
}

class Snooper final : public Client {
public:
    Snooper(const SnoopOptions& options, const SnoopPlan& plan) : options_(options), plan_(plan) {}

    void take(const probec_record& header, Bytes rest, EventMaker& maker,
              Printer& printer) override {
        const PlannedSite& planned = plan_.plan.sites.at(header.site);
        const PlannedProbe& probe = plan_.plan.probes[planned.probe];
        const Readings readings(header, rest, planned, maker);
        Sighting seen{planned.site, plan_.probes[planned.probe], readings,
                      event_from(header, Kind::Entry, origin_of(header.site, maker))};
        if (header.stack_bytes != 0 && seen.probe.role != Role::Lines)
            seen.event.stack = maker.stack(header, rest);
        printer_ = &printer;
        const u64 task = readings.number(task_argument);
        CallChain& chain = chains_[task];
        if (plan_.shows_times)
            times_.note_hit(task_ = task, header.time);
        if (seen.probe.role >= Role::SwitchOut) {
            times_.note_switch(task, header.time, seen.probe.role == Role::SwitchOut);
        } else if (seen.probe.role == Role::Lines) {
            take_line(chain, seen);
        } else if (header.kind == PROBEC_RECORD_ENTRY || seen.probe.role == Role::EntryOnly) {
            enter(chain, seen, !probe.filter.verdict.empty());
        } else if (!is_available(*readings.find(began_argument))) {
            leave_without_entry(chain, seen, probe.filter);
        } else if (records_entry(probe.sink)) {
            leave(chain, seen);
        } else {
            take_whole_call(seen, finished_[task]);
        }
        if (chain.empty()) {
            chains_.erase(task);
            times_.forget(task);
        }
    }

    void settle(u64 time, Printer& printer) override {
        std::vector<Event> ready;
        for (auto task = finished_.begin(); task != finished_.end();) {
            std::vector<Event>& events = task->second;
            if (events.back().time + patience > time && events.at(1).time + (2 * patience) > time) {
                ++task;
                continue;
            }
            std::ranges::stable_sort(events, {}, &Event::time);
            set_depths(events, 0);
            std::ranges::move(events, std::back_inserter(ready));
            task = finished_.erase(task);
        }
        std::ranges::stable_sort(ready, {}, &Event::time);
        for (Event& event : ready)
            printer.add(std::move(event));
    }

    void finish(Printer& printer, std::vector<Diagnostic>& losses) override {
        settle(~u64{0}, printer);
        for (auto& [task, chain] : chains_)
            while (!chain.empty())
                abandon(chain);
        times_.report_cost();
        if (dropped_ != 0)
            losses.push_back(diagnose(fmt::format("left out {} of calls that had more than {}",
                                                  counted(dropped_, "event"), most_held)));
    }

private:
    // The site's origin. A glob's events are named after the function that was hit.
    const Origin& origin_of(u32 site, EventMaker& maker) {
        const auto [known, is_new] = origins_.try_emplace(site);
        if (is_new) {
            known->second = maker.origin_of(site);
            if (is_glob(known->second.name))
                known->second.name = plan_.plan.sites[site].site.function;
        }
        return known->second;
    }

    void emit(CallChain& chain, Event event, bool is_wanted = false) {
        const auto holder = std::ranges::find(chain.rbegin(), chain.rend(), true, &OpenCall::holds);
        if (holder == chain.rend())
            printer_->add(std::move(event));
        else if (holder->held.size() < most_held || event.kind == Kind::Return)
            holder->held.push_back({std::move(event), is_wanted});
        else
            dropped_++;
    }

    // Pops the innermost call, and emits the events that it held if it `is_wanted`. Otherwise it
    // emits only those of nested calls that met the condition themselves.
    void close(CallChain& chain, bool is_wanted) {
        std::vector<Event> events;
        for (HeldEvent& held : chain.back().held)
            if (is_wanted || held.is_wanted)
                events.push_back(std::move(held.event));
        chain.pop_back();
        if (!is_wanted)
            set_depths(events, chain.size());
        for (Event& event : events)
            emit(chain, std::move(event), true);
    }

    void take_whole_call(const Sighting& seen, std::vector<Event>& events) {
        Sighting entry = seen;
        entry.event.time = seen.readings.number(began_argument);
        events.push_back(entry_event(entry, 0, options_));
        events.push_back(return_event(seen, 0, options_));
    }

    // A return whose entry was not seen, as in the child of a fork.
    void leave_without_entry(CallChain& chain, const Sighting& seen, const Filter& filter) {
        Event event = return_event(seen, 0, options_);
        event.details.push_back({"note", word("its entry was not seen")});
        if (filter.verdict.empty() || seen.readings.number(verdict_argument) != 0)
            emit(chain, std::move(event));
    }

    void abandon(CallChain& chain) {
        Event event = chain.back().entry;
        event.kind = Kind::Return;
        event.details = {{"event", word("return")},
                         {"depth", {u64{chain.size() - 1}}},
                         {"ret", {}},
                         {"note", word("its return was not seen")}};
        emit(chain, std::move(event));
        close(chain, options_.condition.empty());
    }

    // Whether `open` must have ended: a new call has begun at or above its frame on the same stack.
    static bool begins_after_end_of(const Sighting& seen, const OpenCall& open) {
        constexpr u64 kernel_stack_bytes = 16384;
        const u64 now = seen.readings.number(stack_argument);
        const u64 above = now - open.stack_pointer;
        const bool is_same_stack =
            seen.event.in_interrupt == open.entry.in_interrupt && above < kernel_stack_bytes;
        return is_same_stack &&
               (above != 0 || (seen.event.origin == open.entry.origin && seen.site.at_return));
    }

    [[nodiscard]] bool is_beneath(const CallChain& chain, const Sighting& seen) const {
        return options_.under.empty() || seen.probe.function == 0 ||
               std::ranges::any_of(chain, [&](const OpenCall& open) {
                   return open.function == 0 && open.entry.in_interrupt == seen.event.in_interrupt;
               });
    }

    void enter(CallChain& chain, const Sighting& seen, bool holds) {
        while (!chain.empty() && begins_after_end_of(seen, chain.back()))
            abandon(chain);
        if (!is_beneath(chain, seen))
            return;
        Event event = entry_event(seen, chain.size(), options_);
        if (seen.probe.role == Role::EntryOnly)
            event.details.push_back({"note", word("inlined, so its return cannot be observed")});
        else
            chain.push_back({seen.event, seen.probe.function, seen.readings.number(began_argument),
                             seen.readings.number(stack_argument), holds});
        emit(chain, std::move(event));
    }

    void leave(CallChain& chain, const Sighting& seen) {
        const u64 began = seen.readings.number(began_argument);
        const auto is_its = [&](const OpenCall& open) {
            return open.began == began && open.entry.origin == seen.event.origin;
        };
        if (std::ranges::none_of(chain, is_its))
            return; // its entry was lost, or was not wanted
        while (!is_its(chain.back()))
            abandon(chain);
        Event event = return_event(seen, chain.size() - 1, options_);
        if (plan_.shows_times) {
            end_line(chain.back(), event.time);
            std::erase_if(event.details,
                          [](const NamedValue& one) { return one.name == "duration"; });
            times_.add_times(event.details, task_, {began, event.time});
        }
        emit(chain, std::move(event));
        close(chain, seen.readings.number(verdict_argument) != 0);
    }

    void end_line(OpenCall& call, u64 time) const {
        if (call.last_line && plan_.shows_times) {
            Event& line = call.held[*call.last_line].event;
            times_.add_times(line.details, task_, {line.time, time});
        }
    }

    // A line's probe fires before the line runs, so these changes were made by the previous line.
    static Value::Members changed_locals(OpenCall& call, const Sighting& seen) {
        Value::Members changes;
        auto& locals = call.locals[seen.site.function];
        for (const Argument& argument : seen.site.arguments) {
            const Value& now = *seen.readings.find(argument.name);
            const auto known = locals.find(argument.name);
            if (argument.hidden || !is_available(now)) {
                if (known != locals.end())
                    known->second.second = false;
                continue;
            }
            if (known != locals.end() && known->second.second)
                add_changes(changes, argument.name, known->second.first, now);
            else if (known == locals.end() || to_text(known->second.first) != to_text(now))
                changes.push_back({argument.name, change_value(nullptr, now)});
            locals[argument.name] = {now, true};
        }
        return changes;
    }

    void take_line(CallChain& chain, const Sighting& seen) {
        if (chain.empty() || chain.back().function != 0 ||
            chain.back().entry.origin->name != seen.event.origin->name)
            return;
        OpenCall& call = chain.back();
        Value::Members changes = changed_locals(call, seen);
        if (const auto last = call.last_lines.find(seen.site.function);
            last != call.last_lines.end())
            std::ranges::find(call.held[last->second].event.details, "changes", &NamedValue::name)
                ->value = {std::move(changes)};
        end_line(call, seen.event.time);
        // When the function itself goes on, the calls that were inlined in it have ended.
        if (const std::string& own = seen.site.function;
            own == parse_symbol_name(seen.site.symbol).function) {
            std::erase_if(call.last_lines, [&](const auto& one) { return one.first != own; });
            std::erase_if(call.locals, [&](const auto& one) { return one.first != own; });
        }
        const auto source = plan_.source.find({seen.site.file, seen.site.line});
        Event event = seen.event;
        event.kind = Kind::Line;
        event.details = {
            {"event", word("line")},
            {"depth", {u64{chain.size()}}},
            {"function", word(seen.site.function)},
            {"inlined", {seen.site.function != parse_symbol_name(seen.site.symbol).function}},
            {"file", word(seen.site.file)},
            {"line", {seen.site.line}},
            {"source", optional_word(source != plan_.source.end() ? source->second : "")},
            {"changes", {Value::Members{}}}};
        call.last_line =
            call.held.size() < most_held ? std::optional(call.held.size()) : std::nullopt;
        if (call.last_line)
            call.last_lines[seen.site.function] = *call.last_line;
        else
            call.last_lines.clear();
        emit(chain, std::move(event));
    }

    const SnoopOptions& options_;
    const SnoopPlan& plan_;
    Printer* printer_ = nullptr;
    std::unordered_map<u32, Origin> origins_;
    std::unordered_map<u64, CallChain> chains_;  // by task
    std::map<u64, std::vector<Event>> finished_; // by task: calls that were recorded whole
    CallTimes times_;
    u64 task_ = 0; // of the current record
    u64 dropped_ = 0;
};

} // namespace

std::unique_ptr<Client> snooper(const SnoopOptions& options, const SnoopPlan& plan) {
    return std::make_unique<Snooper>(options, plan);
}

} // namespace probec
