#include "probes/sites/matching_tests.h"

#include "common/base/text.h"
#include "probes/code/control_dependence.h"
#include "probes/sites/marker_graph.h"
#include "probes/sites/unmarked_code.h"

#include <algorithm>

namespace probec {

namespace {

// As `for (;;)` and `if (IS_ENABLED(CONFIG_SMP) && cpu != 0)` are.
bool may_be_constant(Tokens test) {
    return std::ranges::count(test, "IS_ENABLED", &Token::text) != 0 ||
           std::ranges::none_of(test.subspan(1), [](const Token& token) {
               return is_identifier(token.text) && !is_in_capitals(token.text);
           });
}

} // namespace

class TestMatch {
public:
    explicit TestMatch(const Function& function)
        : function_(function), flow_(function.flow()),
          code_(flow_, flow_.index_of(function.entry()).value_or(0)) {}

    bool holds(Flow::Index at, size_t instance, const Token& place) {
        std::vector<Test> pending;
        if (!agree(code_.of(at), of_place(instance, place), pending))
            return false;
        for (std::set<Test> seen; !pending.empty();) {
            const Test test = pending.back();
            pending.pop_back();
            if (!seen.insert(test).second)
                continue;
            const auto& earlier = tests_before(test);
            if (!earlier)
                return false;
            pending.insert(pending.end(), earlier->begin(), earlier->end());
        }
        return true;
    }

private:
    using Test = std::pair<size_t, size_t>; // an instance, and a step of its source
    using CodeControllers = ControlDependence::Controllers;

    struct SourceControllers {
        std::set<Test> tests;
        std::set<Test> of_one_edge; // those that decide by just one of their branches
        bool has_start = false;
        // A loop's first test may be left out. What decides whether the loop is reached then
        // decides the first turn.
        std::set<Test> optional;
        bool may_have_start = false;
        bool is_known = true;
        std::set<std::pair<Test, bool>> visited; // steps, and whether as optional
    };

    [[nodiscard]] const MarkerGraph& graph_of(size_t instance) const {
        return *MarkerGraph::of(function_, instance);
    }

    [[nodiscard]] bool is_code_of(Test test, size_t at) const {
        auto own = static_cast<Flow::Index>(at);
        // The later branches into which a switch or a chain of comparisons is lowered have no line.
        while (function_.places_of(own).empty() && flow_.predecessors(own) == std::vector{own - 1})
            own--;
        return (own == at || flow_.successors(own).size() > 1) &&
               graph_of(test.first).step_of_code(own) == test.second;
    }

    [[nodiscard]] std::vector<Flow::Index> code_of(Test test) const {
        const Tokens text = graph_of(test.first).step(test.second).text;
        const auto& all = function_.instructions_of(test.first);
        std::vector<Flow::Index> own;
        for (auto one = all.lower_bound(text[0].line); one != all.upper_bound(text.back().line);
             ++one)
            for (Flow::Index at = one->second;
                 at < flow_.instructions().size() &&
                 (at == one->second || function_.places_of(at).empty()) && is_code_of(test, at);
                 at++)
                own.push_back(at);
        return own;
    }

    const ControlDependence& source_of(size_t instance) {
        auto known = sources_.find(instance);
        if (known == sources_.end())
            known = sources_.try_emplace(instance, graph_of(instance).successors(), 0).first;
        return known->second;
    }

    // As `if (a && b)` does to its first branch, and a switch to a case that nothing falls into.
    [[nodiscard]] bool leads_by_one_edge(Test test, size_t step) {
        const MarkerGraph& graph = graph_of(test.first);
        const SourceStep& own = graph.step(test.second);
        const auto always_leads_there = [&](size_t next) {
            return next == step || source_of(test.first).always_follows(next, step);
        };
        if (own.text[0] == "switch")
            return std::ranges::count_if(own.next, always_leads_there) == 1 &&
                   std::ranges::none_of(own.next, [&](size_t next) {
                       return always_leads_there(next) && graph.step(next).text[0] != "case";
                   });
        const SourceStatement* choice = graph.source().statement_with(own.text[0]);
        if (own.text[0] != "if" || choice == nullptr || test.second + 1 == graph.end())
            return false;
        const bool is_when_true = always_leads_there(test.second + 1) &&
                                  is_part_of(graph.step(test.second + 1).text[0],
                                             graph.source().branches_of(*choice).first);
        const auto has = [&](std::string_view sign) {
            return std::ranges::count(own.text, sign, &Token::text) != 0;
        };
        return has(is_when_true ? "&&" : "||") && !has(is_when_true ? "||" : "&&") && !has("?") &&
               std::ranges::adjacent_find(own.text, [](const Token& one, const Token& next) {
                   return one == "!" && next == "(";
               }) == own.text.end();
    }

    // Whether every branch of the test is among those.
    [[nodiscard]] bool has_all_branches(Test test, const std::set<size_t>& branches) const {
        // A case that left no code has no branch either.
        if (graph_of(test.first).step(test.second).text[0] == "switch")
            return false;
        const auto is_open = [&](Flow::Index at) {
            return flow_.successors(at).size() > 1 && !branches.contains(at);
        };
        return std::ranges::none_of(code_of(test), is_open);
    }

    // A test without code must be a constant. Otherwise it was merged with another.
    void add_of_step(Test step, bool is_optional, SourceControllers& found) {
        if (!found.visited.emplace(step, is_optional).second)
            return;
        const auto [tests, has_start] = source_of(step.first).of(step.second);
        for (const size_t own : tests) {
            const Test test{step.first, own};
            const bool has_code = !code_of(test).empty();
            found.is_known &=
                has_code || is_optional || may_be_constant(graph_of(step.first).step(own).text);
            if (has_code)
                (is_optional ? found.optional : found.tests).insert(test);
            if (has_code && leads_by_one_edge(test, step.second))
                found.of_one_edge.insert(test);
            if (!has_code || graph_of(step.first).step(own).is_loop_head)
                add_of_step(test, is_optional || has_code, found);
        }
        if (has_start && step.first == 0) {
            (is_optional ? found.may_have_start : found.has_start) = true;
        } else if (has_start) {
            const size_t caller = function_.instances[step.first].parent;
            const auto source = FunctionSource::of(function_, caller);
            const Token* call = source ? source->call_of(step.first) : nullptr;
            if (call != nullptr)
                add_of_place(caller, *call, is_optional, found);
            else
                found.is_known &= is_optional;
        }
    }

    // A place after the only `&&`, `||` or `?` of its step depends on that step alone.
    void add_of_place(size_t instance, const Token& place, bool is_optional,
                      SourceControllers& found) {
        const MarkerGraph* graph = MarkerGraph::of(function_, instance);
        const auto step = graph != nullptr ? graph->step_with(place) : std::nullopt;
        if (!step) {
            found.is_known = false;
            return;
        }
        const SourceStep& own = graph->step(*step);
        const auto conditions = std::count_if(own.text.data(), &place, is_conditional);
        if (conditions == 0 && !own.is_loop_head &&
            graph->source().region_of(place).id == graph->source().region_of(own.text[0]).id)
            add_of_step({instance, *step}, is_optional, found);
        else if (conditions == 1 && own.text[0] != "for" &&
                 std::ranges::count_if(own.text, is_conditional) == 1)
            found.of_one_edge.insert(
                *(is_optional ? found.optional : found.tests).emplace(instance, *step).first);
        else
            found.is_known &= is_optional;
    }

    SourceControllers of_place(size_t instance, const Token& place) {
        SourceControllers found;
        add_of_place(instance, place, false, found);
        return found;
    }

    // Whether the branches are the code of just those tests, which it adds to `tests`.
    bool agree(const CodeControllers& code, const SourceControllers& source,
               std::vector<Test>& tests) const {
        std::set<Test> met;
        for (const size_t branch : code.tests) {
            const auto has_branch = [&](Test test) { return is_code_of(test, branch); };
            const auto needed = std::ranges::find_if(source.tests, has_branch);
            const auto other = std::ranges::find_if(source.optional, has_branch);
            if (needed == source.tests.end() && other == source.optional.end())
                return false;
            met.insert(needed != source.tests.end() ? *needed : *other);
        }
        tests.insert(tests.end(), met.begin(), met.end());
        // A path on which the outcome is known may leave a test early, and skip the next one.
        if (std::ranges::any_of(source.tests, [&](Test test) {
                return !source.of_one_edge.contains(test) && !has_all_branches(test, code.tests);
            }))
            return false;
        return source.is_known && (code.has_start || !code.tests.empty()) &&
               (code.has_start == source.has_start || (code.has_start && source.may_have_start)) &&
               std::ranges::includes(met, source.tests);
    }

    // Those that decide whether the test runs. Nothing unless the code and the source agree on
    // them.
    const std::optional<std::vector<Test>>& tests_before(Test test) {
        const auto [known, is_new] = tests_before_.try_emplace(test);
        if (!is_new)
            return known->second;
        const std::vector<Flow::Index> all = code_of(test);
        if (const SourceStep& step = graph_of(test.first).step(test.second);
            !step.is_loop_head && UnmarkedCode(function_, test.first, {all.begin(), all.end()})
                                      .has_witness(step.text.data()))
            return known->second = std::vector<Test>{};
        CodeControllers code;
        for (const Flow::Index at : all)
            if (flow_.successors(at).size() > 1) {
                CodeControllers own = code_.of(at);
                code.tests.merge(own.tests);
                code.has_start |= own.has_start;
            }
        SourceControllers source;
        add_of_step(test, false, source);
        source.tests.erase(test);
        source.optional.insert(test);
        if (std::vector<Test> earlier; agree(code, source, earlier))
            known->second = std::move(earlier);
        return known->second;
    }

    const Function& function_;
    const Flow& flow_;
    ControlDependence code_;
    std::map<size_t, ControlDependence> sources_; // by instance
    std::map<Test, std::optional<std::vector<Test>>> tests_before_;
};

bool has_matching_tests(const Function& function, Flow::Index at, size_t instance,
                        const Token& place) {
    std::shared_ptr<TestMatch>& match = KnownCandidates::of(function).test_match;
    if (!match)
        match = std::make_shared<TestMatch>(function);
    return match->holds(at, instance, place);
}

} // namespace probec
