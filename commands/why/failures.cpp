#include "commands/why/failures.h"

#include "commands/why/chain_values.h"
#include "common/base/report.h"
#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr size_t most_listed = 10;
constexpr size_t most_waiting_steps = 4'000'000;

// A program that reports an error first looks for the translation of its message.
bool is_for_a_message(const Failure& failure) {
    return std::ranges::any_of(failure.event.arguments, [](const NamedValue& argument) {
        const auto* path = std::get_if<Value::Text>(&argument.value.is);
        return path != nullptr && (path->bytes.starts_with("/usr/share/locale") ||
                                   path->bytes.starts_with("/usr/lib/locale"));
    });
}

} // namespace

void Failures::pass_over(const Failure& failure) {
    std::string line = fmt::format("  {}/{} {}(", printable(failure.event.comm), failure.event.tid,
                                   failure.event.origin->name);
    append_text(line, failure.event.arguments);
    others_.push_back(line + ") = " + to_text(*find_value(failure.event.details, "ret")) + '\n');
    passed_over_++;
    if (others_.size() > most_listed)
        others_.pop_front();
}

void Failures::add(Failure failure, Printer& printer) {
    count_++;
    if (!options_.explains_all && !is_live_ && !waiting_.empty()) {
        const bool is_noise = is_for_a_message(failure) && !is_for_a_message(waiting_[0]);
        pass_over(is_noise ? failure : waiting_[0]);
        if (is_noise)
            return;
        waiting_.clear();
        waiting_steps_ = 0;
    }
    waiting_steps_ += failure.call.steps.size();
    waiting_.push_back(std::move(failure));
    // Explaining keeps probec from reading the trace, so it waits for the end if it can.
    for (; !waiting_.empty() && (is_live_ || waiting_steps_ > most_waiting_steps);
         waiting_.pop_front()) {
        waiting_steps_ -= waiting_.front().call.steps.size();
        explain(std::move(waiting_.front()), printer);
    }
}

void Failures::explain(Failure failure, Printer& printer) {
    const Explanation explanation =
        failure.has_gap ? Explanation{}
                        : explainer_.explain(failure.call, success_ ? &*success_ : nullptr,
                                             is_first_of_two_ ? &tests_ : nullptr);
    if (is_first_of_two_)
        return;
    Event& event = failure.event;
    event.kind = Event::Kind::Failure;
    std::ranges::move(explanation_values(explanation, failure.hits),
                      std::back_inserter(event.details));
    const char* note =
        failure.has_gap
            ? "the trace of this call has gaps; raise --buffer-size, or trace fewer tasks"
        : explanation.chain.empty() ? "the function tracer did not see this call"
        : explanation.chain[explanation.origin].file.empty()
            ? "that function's code or debug info did not show more; the error was made in it, or "
              "beneath it"
        : !options_.compares || !explanation.parting.empty() ? ""
        : success_ ? "no test is known to have gone another way in a call that succeeded"
                   : "no call succeeded, so there is none to compare with";
    if (note[0] != 0)
        event.details.push_back({"note", word(note)});
    needs_again_ |= !explanation.others.empty() ||
                    (!explanation.chain.empty() &&
                     std::ranges::any_of(explanation.chain[explanation.origin].variables,
                                         [](const TestedVariable& one) { return !one.value; }));
    printer.add(std::move(event));
}

void Failures::finish(Printer& printer) {
    explainer_.forget_modules();
    Progress progress("explaining");
    for (size_t i = 0; i < waiting_.size() && !printer.has_enough(); i++) {
        progress.update(i, waiting_.size());
        explain(std::move(waiting_[i]), printer);
        printer.flush();
    }
    if (count_ == 0)
        inform(fmt::format(
            "no {} {}", options_.function.empty() ? "system call" : "call of " + options_.function,
            !options_.condition.empty() ? "met the condition"
            : options_.error.empty()    ? "failed"
                                        : "failed with " + options_.error));
    if (is_first_of_two_)
        return;
    if (passed_over_ != 0) {
        inform(fmt::format(
            "{} too{}; --all explains each:", counted(passed_over_, "other call") + " failed",
            passed_over_ > most_listed
                ? fmt::format(", of which these are the last {}", most_listed)
                : ""));
        report_verbatim(join({others_.begin(), others_.end()}, ""));
    }
    if (needs_again_ && !options_.runs_again)
        inform("with --again, a second run probes the tests, to settle what is unsure and read the "
               "rest");
}

} // namespace probec
