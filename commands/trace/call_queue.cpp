#include "commands/trace/call_queue.h"

#include <algorithm>

namespace probec {
namespace {

constexpr u64 patience = 100'000'000; // nanoseconds

} // namespace

CallQueue::Entry& CallQueue::begin(u64 task, Event event, const CallSignature& signature) {
    end(task, std::nullopt, event.time);
    const auto entry =
        std::make_shared<Entry>(Entry{std::move(event), {&signature}, signature.never_returns});
    if (!observer_.began)
        waiting_.push_back(entry);
    else if (!entry->is_over)
        observer_.began(entry->event);
    if (!entry->is_over)
        open_[task] = entry;
    return *entry;
}

CallQueue::Entry* CallQueue::find(u64 task) {
    const auto found = open_.find(task);
    return found != open_.end() ? found->second.get() : nullptr;
}

void CallQueue::end(u64 task, std::optional<i64> result, u64 time) {
    const auto found = open_.find(task);
    if (found == open_.end())
        return;
    Entry& entry = *found->second;
    entry.is_over = true;
    entry.call.result = result;
    entry.call.duration = time - entry.event.time;
    if (observer_.ended)
        observer_.ended(entry.event, entry.call);
    if (entry.event.kind == Event::Kind::CallContinued)
        waiting_.push_back(found->second);
    open_.erase(found);
}

void CallQueue::add(Event event) {
    waiting_.push_back(std::make_shared<Entry>(Entry{std::move(event)}));
}

void CallQueue::print(Entry& entry, Printer& printer) const {
    const Call& call = entry.call;
    if (call.signature == nullptr) {
        printer.add(std::move(entry.event));
        return;
    }
    const bool passes =
        !options_.filters() || (call.result && call.duration >= options_.least_duration() &&
                                (call.failed() || !options_.only_failures));
    if (passes) {
        Event event = entry.is_over ? std::move(entry.event) : entry.event;
        event.arguments = decode_call_arguments(call, options_.string_bytes);
        if (entry.is_over)
            event.details = decode_call_result(call);
        // With --failure or --min-duration, the call's start was not printed, so print it whole.
        event.kind = !entry.is_over       ? Event::Kind::CallBegun
                     : options_.filters() ? Event::Kind::Call
                                          : event.kind;
        printer.add(std::move(event));
    }
    entry.event.kind = Event::Kind::CallContinued;
}

void CallQueue::release(u64 time, Printer& printer) {
    for (; !waiting_.empty(); waiting_.pop_front()) {
        Entry& first = *waiting_.front();
        if (!first.is_over && first.event.time + patience > time)
            return;
        print(first, printer);
    }
}

void CallQueue::finish(Printer& printer) {
    std::vector<std::pair<u64, u64>> unfinished;
    unfinished.reserve(open_.size());
    for (const auto& [task, entry] : open_)
        unfinished.emplace_back(entry->event.time, task);
    std::ranges::sort(unfinished);
    for (const auto& [time, task] : unfinished)
        end(task, std::nullopt, time);
    release(0, printer);
}

} // namespace probec
