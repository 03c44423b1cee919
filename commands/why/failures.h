// Chooses the failed calls to explain, and prints their explanations.
#pragma once

#include "commands/why/options.h"
#include "output/printer.h"
#include "probes/paths/explainer.h"

namespace probec {

struct Failure {
    Event event; // with the call's arguments, and its result as the detail "ret"
    RecordedCall call;
    bool has_gap = false;
    // The variables that probes read during the call, by the number of each hit.
    std::vector<Value::Members> hits;
};

class Failures {
public:
    // With `is_live`, each is explained as it comes.
    Failures(const WhyOptions& options, Explainer& explainer, bool is_live, bool is_first_of_two)
        : options_(options), explainer_(explainer), is_live_(is_live),
          is_first_of_two_(is_first_of_two) {}

    void add(Failure failure, Printer& printer);
    void add_success(RecordedCall call) { success_ = std::move(call); }
    // Explains those that are left, and lists the others.
    void finish(Printer& printer);
    // For the first of two runs: the probes that would settle the explanations, and read the
    // variables.
    [[nodiscard]] const std::vector<Site>& tests() const { return tests_; }
    [[nodiscard]] bool has_any() const { return count_ != 0; }

private:
    void explain(Failure failure, Printer& printer);
    void pass_over(const Failure& failure);

    const WhyOptions& options_;
    Explainer& explainer_;
    bool is_live_;
    bool is_first_of_two_;
    std::deque<Failure> waiting_;
    size_t waiting_steps_ = 0;
    std::optional<RecordedCall> success_;
    u64 count_ = 0;
    u64 passed_over_ = 0;
    std::deque<std::string> others_; // the latest of those
    std::vector<Site> tests_;
    bool needs_again_ = false;
};

} // namespace probec
