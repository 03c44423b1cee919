#include "probes/sites/dropped_paths.h"

#include "probes/sites/code_effects.h"
#include "probes/sites/landmarks.h"
#include "probes/sites/marker_counts.h"
#include "probes/sites/open_tests.h"
#include "probes/sites/source_effects.h"
#include "probes/sites/unmarked_places.h"

#include <algorithm>

namespace probec {
namespace {

constexpr size_t most_dropped_paths = 8;

using Steps = MarkerGraph::Steps;

// What the paths from some place do about the wanted statement.
struct Outlook {
    bool some_pass = false;
    bool some_avoid = false;
    bool is_unknown = false;
    bool has_work_left = false; // of the statements before it
};

// The paths from the landmarks of one step.
class PathSearch {
public:
    PathSearch(const Function& function, size_t instance, Landmarks& landmarks,
               const SourceStatement& statement, size_t origin)
        : function_(function), flow_(function.flow()), instance_(instance),
          graph_(*MarkerGraph::of(function, instance)), landmarks_(landmarks),
          statement_(statement), origin_(origin), wanted_(graph_.step_of(statement).value_or(0)),
          following_(landmarks.reached(wanted_, &SourceStep::next)),
          preceding_(landmarks.reached(wanted_, &SourceStep::previous)),
          effects_(function.image, function.unit) {
        // A loop on no way through the statement is taken to have kept its tests.
        Steps ends{wanted_};
        for (size_t step = 0; step < graph_.end(); step++)
            if (graph_.step(step).is_loop_head && !preceding_.contains(step) &&
                !following_.contains(step) && !landmarks.of(step).empty())
                ends.insert(step);
        avoiding_ = landmarks.reached(origin, &SourceStep::next, ends);
        std::erase_if(preceding_, [&](size_t step) {
            return step != origin && (!avoiding_.contains(step) || landmarks.is_complete(step));
        });
        beyond_ = avoiding_;
        // Where one test has left no landmark, those after it may have left none either. The
        // same goes for a path that has lost a statement with a store.
        if (graph_.acting().contains(wanted_) || std::ranges::any_of(preceding_, [&](size_t step) {
                return step != origin && graph_.step(step).next.size() > 1;
            }))
            beyond_ = graph_.reached_until(origin, &SourceStep::next, [&](size_t step) {
                return step == wanted_ ||
                       (landmarks.is_complete(step) && graph_.cannot_vanish(step)) ||
                       landmarks.always_acts(step);
            });
    }

    // False unless each path is seen to pass the statement or to avoid it.
    bool add_stand_ins(Markers& all) {
        const Markers& starts = landmarks_.of(origin_);
        // Its other cases may have lost their landmarks too.
        if (graph_.step(origin_).text[0] == "switch" && is_test())
            return false;
        // The paths would go through code that such a statement shares with another.
        if (!landmarks_.is_complete(origin_) && !graph_.marked().contains(origin_) &&
            !graph_.step(origin_).is_loop_head && may_act(origin_))
            return false;
        if (std::ranges::any_of(avoiding_,
                                [&](size_t step) { return is_merged_with_later_twin(step); }))
            return false;
        for (const Candidate& start : starts)
            if (!follow(start, all))
                return false;
        const std::set<Flow::Index> firsts = indices_of(starts);
        return std::ranges::all_of(undecided_, [&](Flow::Index at) {
            return firsts.contains(at) ||
                   std::ranges::all_of(flow_.predecessors(at),
                                       [&](Flow::Index from) { return undecided_.contains(from); });
        });
    }

    [[nodiscard]] const std::set<Flow::Index>& visited() const { return visited_; }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }

    // The code of the twin then shows nothing about the way that led to it.
    [[nodiscard]] bool is_merged_with_later_twin(size_t step) const {
        return step != graph_.end() && !graph_.marked().contains(step) &&
               std::ranges::any_of(graph_.acting(), [&](size_t twin) {
                   return twin != step && (twin == wanted_ || following_.contains(twin)) &&
                          std::ranges::equal(graph_.step(twin).text, graph_.step(step).text);
               });
    }

    // A path that comes to the statement's own marker needs no stand-in.
    void note(size_t next, Flow::Index at, Outlook& outlook) const {
        bool passes = following_.contains(next);
        bool avoids = beyond_.contains(next);
        if (next == wanted_) {
            const std::set<Flow::Index> starts = indices_of(landmarks_.of(origin_));
            passes = true;
            avoids = false;
            for (const Flow::Index marker : indices_of(landmarks_.of(wanted_))) {
                const bool is_next =
                    marker >= at && flow_.basic_block_start(marker) == flow_.basic_block_start(at);
                passes &= !is_next;
                avoids |= is_next || flow_.leads_to(at, marker, starts);
            }
        }
        outlook.some_pass |= passes;
        outlook.some_avoid |= avoids;
        outlook.is_unknown |= passes == avoids;
    }

    [[nodiscard]] bool is_work(Flow::Index at) const {
        const auto step = graph_.step_of_code(at);
        return step && preceding_.contains(*step) &&
               (calls_or_stores(flow_, at) || flow_.successors(at).size() > 1);
    }

    // A callee may also set the members of a local, on the stack or in registers.
    [[nodiscard]] bool may_change_variables(Flow::Index at) const {
        const auto step = graph_.step_of_code(at);
        const auto is_callees = [&](const Row& row) {
            return row.is_statement && !graph_.source().has_marker(instance_, row);
        };
        return step && preceding_.contains(*step) &&
               (flow_.effects(at).stores ||
                std::ranges::any_of(function_.rows_at(address_of(at)), is_callees));
    }

    [[nodiscard]] Outlook outlook_of(Flow::Index from, Flow::Index to) {
        Outlook outlook;
        std::set<Flow::Index> seen;
        for (std::vector pending{std::pair(from, to)}; !pending.empty();) {
            const auto [before, at] = pending.back();
            pending.pop_back();
            visited_.insert(at);
            if (const auto next = landmarks_.on_edge(before, at, origin_)) {
                note(*next, at, outlook);
            } else if (!is_start(at) && seen.insert(at).second) {
                outlook.has_work_left |= is_work(at) || may_change_variables(at);
                // After its own tail call, a statement that follows cannot be probed.
                if (leaves_function(flow_, at)) {
                    note(graph_.end(), at, outlook);
                    outlook.has_work_left = true;
                }
                for (const Flow::Index later : flow_.successors(at))
                    pending.emplace_back(at, later);
            } else if (is_start(at)) {
                outlook.some_avoid = true;
            }
        }
        return outlook;
    }

    // Another branch of the loop's test that the paths begin in.
    [[nodiscard]] bool is_start(Flow::Index at) const {
        return graph_.step(origin_).is_loop_head &&
               std::ranges::count(landmarks_.of(origin_), address_of(at),
                                  [](const Candidate& one) { return one.position.address; }) != 0;
    }

    bool follow(const Candidate& start, Markers& all) {
        const Flow::Index first = index_of(start);
        visited_.insert(first);
        if (const auto next = landmarks_.after(start, origin_)) {
            Outlook outlook;
            note(*next, first, outlook);
            if (outlook.some_pass)
                all.push_back(stand_in(start, start));
            return !outlook.is_unknown && (!outlook.some_pass || (!may_act(origin_) && !is_test()));
        }
        // Other paths go on from there too.
        if (!start.only_from.empty() || leaves_function(flow_, first))
            return false;
        bool some_pass = false;
        bool some_avoid = false;
        undecided_.insert(first);
        for (std::vector pending{first}; !pending.empty();) {
            const Flow::Index from = pending.back();
            pending.pop_back();
            for (const Flow::Index to : flow_.successors(from)) {
                const Outlook outlook = outlook_of(from, to);
                some_pass |= outlook.some_pass;
                some_avoid |= outlook.some_avoid;
                if (outlook.is_unknown)
                    return false;
                if (!outlook.some_pass)
                    continue;
                if (!outlook.some_avoid && !outlook.has_work_left && has_done_its_work(from))
                    all.push_back(stand_in_on(from, to));
                else if (landmarks_.on_edge(from, to, origin_) || leaves_function(flow_, to))
                    return false;
                else if (undecided_.insert(to).second)
                    pending.push_back(to);
            }
        }
        // A test that leads only here may have lost the landmarks of its other outcome.
        return !some_pass || some_avoid || !is_test();
    }

    // Whether the source can go elsewhere from the origin.
    [[nodiscard]] bool is_test() const {
        return std::ranges::any_of(
            avoiding_, [&](size_t step) { return step != wanted_ && !preceding_.contains(step); });
    }

    bool may_act(const FunctionSource& source, Tokens text) {
        return !only_sets_locals(source, text) && effects_.of(text) != SourceEffects::Effect::None;
    }
    bool may_act(size_t step) { return may_act(graph_.source(), graph_.step(step).text); }

    // Of whatever function.
    bool may_act(const Row& marker) {
        const auto owner = std::ranges::find(
            function_.instances,
            function_.origin_of_line({function_.unit.lines().file_name(marker.file), marker.line}),
            &Instance::origin);
        const auto source = owner != function_.instances.end()
                                ? FunctionSource::of(function_, owner->die)
                                : std::nullopt;
        const Token* token = source ? source->token_at(function_.unit.source_of(marker)) : nullptr;
        const SourceStatement* own = token != nullptr ? source->statement_with(*token) : nullptr;
        const SourceStep* step = own != nullptr ? source->step_of(*own) : nullptr;
        return !source || (step != nullptr && may_act(*source, step->text));
    }

    // Whether the last statement to have begun has, on each path up to the end of `last`. If not,
    // its call or store may have been merged with a later one.
    bool has_done_its_work(Flow::Index last) {
        bool is_done = true;
        const auto goes_back = [&](Flow::Index at) {
            if (!is_done || is_work(at))
                return false;
            const Row* marker = nullptr;
            for (const Row& row : function_.rows_at(address_of(at)))
                marker = row.is_statement ? &row : marker;
            is_done = marker == nullptr || !may_act(*marker);
            return marker == nullptr;
        };
        if (goes_back(last))
            flow_.walk_back(last, goes_back);
        return is_done;
    }

    // `place` is where DWARF describes the variables.
    [[nodiscard]] Candidate stand_in(const Candidate& at, const Candidate& place) const {
        const auto as_statement = [&](const Candidate& one) {
            const Die die = function_.instances[instance_].die;
            return Candidate{.kind = Candidate::Kind::Statement,
                             .function = &function_,
                             .instance = instance_,
                             .position = one.position,
                             .name = name_of(die),
                             .file = function_.unit.declaring_file(die),
                             .line = statement_.tokens[0].line,
                             .only_from = one.only_from};
        };
        std::vector<Tokens> unsettled;
        for (const size_t step : preceding_)
            unsettled.push_back(graph_.step(step).text);
        for (const size_t step : following_)
            if (step != graph_.end() && !landmarks_.is_complete(step))
                unsettled.push_back(graph_.step(step).text);
        Candidate own = as_statement(at);
        own.stand_in =
            stand_in_between(as_statement(place), unsettled, statement_, graph_.source());
        return own;
    }

    [[nodiscard]] Candidate stand_in_on(Flow::Index from, Flow::Index to) const {
        Candidate edge{.position = {address_of(to), 0}};
        if (flow_.predecessors(to).size() > 1)
            edge.only_from = {from};
        // What DWARF says at a jump's target may hold only for the path that falls into it.
        return stand_in(edge, flow_.instructions()[from].is_direct_jump()
                                  ? Candidate{.position = {address_of(from)}}
                                  : edge);
    }

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    const MarkerGraph& graph_;
    Landmarks& landmarks_;
    const SourceStatement& statement_;
    size_t origin_;
    size_t wanted_;
    Steps following_; // that the source can come to from the statement, up to the next landmarks
    Steps preceding_; // from the origin up to the statement
    Steps avoiding_;  // that it can come to from the origin without passing the statement
    Steps beyond_;    // those, and any that it may come to if further landmarks are lost
    std::set<Flow::Index> undecided_; // the instructions before the stand-ins
    std::set<Flow::Index> visited_;
    SourceEffects effects_;
};

} // namespace

std::vector<Candidate> with_dropped_paths(const Function& function, size_t instance,
                                          const SourceStatement& statement) {
    const MarkerGraph* graph = MarkerGraph::of(function, instance);
    const auto wanted = graph != nullptr ? graph->step_of(statement) : std::nullopt;
    if (!wanted || graph->step(*wanted).is_loop_head)
        return {};
    Landmarks landmarks(function, instance, *graph);
    Markers all = landmarks.of(*wanted);
    const size_t marked = all.size();
    // An unsure marker that no followed path comes to shows that a landmark is lost.
    std::set<Flow::Index> unexplained;
    for (const Candidate& one : markers_of(function, instance, graph->source(), statement).markers)
        if (one.doubt == Reason::SharedAddress)
            unexplained.insert(index_of(one));
    for (const size_t step : landmarks.reached(*wanted, &SourceStep::previous)) {
        if (step == *wanted ||
            (!landmarks.is_complete(step) && (step == 0 || graph->acting().contains(step))))
            return {};
        PathSearch search(function, instance, landmarks, statement, step);
        if (!search.add_stand_ins(all) || all.size() > marked + most_dropped_paths)
            return {};
        std::erase_if(unexplained, [&](Flow::Index at) { return search.visited().contains(at); });
    }
    return all.size() > marked && unexplained.empty() ? all : Markers{};
}

} // namespace probec
