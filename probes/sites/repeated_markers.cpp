#include "probes/sites/repeated_markers.h"

#include "probes/sites/marker_graph.h"
#include "probes/sites/source_effects.h"

#include <algorithm>

namespace probec {
namespace {

bool is_made_once_at_most(const Function& function, size_t call);

// In one call of the out-of-line function.
bool runs_once_at_most(const Function& function, size_t instance, const Token& place) {
    const MarkerGraph* graph = MarkerGraph::of(function, instance);
    const SourceStatement* statement =
        graph != nullptr ? graph->source().statement_with(place) : nullptr;
    const auto step = statement != nullptr ? graph->step_of(*statement) : std::nullopt;
    if (!step || graph->step(*step).is_loop_head || statement->tokens[0] == "do" ||
        graph->reached(*step, &SourceStep::next, {}).contains(*step))
        return false;
    return is_made_once_at_most(function, instance);
}

bool is_made_once_at_most(const Function& function, size_t call) {
    const size_t caller = function.instances[call].parent;
    const auto source = call != 0 ? FunctionSource::of(function, caller) : std::nullopt;
    const Token* name = source ? source->call_of(call, true) : nullptr;
    return call == 0 || (name != nullptr &&
                         (*name == name_of(function.instances[call].die) ||
                          evaluates_each_argument(name->text, function.image)) &&
                         runs_once_at_most(function, caller, *name));
}

bool is_passed_after(const Candidate& first, const Candidate& second) {
    const Flow& flow = first.function->flow();
    const Flow::Index from = index_of(first);
    const auto is_on_path = [&](Flow::Index edge) {
        return from == index_of(second)
                   ? first.only_from.empty() || std::ranges::count(first.only_from, edge) != 0
                   : edge == from || flow.leads_to(from, edge);
    };
    return std::ranges::any_of(second.only_from.empty() ? flow.predecessors(index_of(second))
                                                        : second.only_from,
                               is_on_path);
}

void doubt_repeats(Markers& markers, const std::function<bool()>& runs_once) {
    std::set<Candidate*> repeated;
    for (Candidate& first : markers)
        for (Candidate& second : markers)
            if (&first != &second && first.instance == second.instance && !first.doubt &&
                !second.doubt && !first.skipped && !second.skipped &&
                is_passed_after(first, second))
                repeated.insert({&first, &second});
    if (!repeated.empty() && runs_once())
        for (Candidate* marker : repeated)
            marker->doubt = Reason::SharedAddress;
}

} // namespace

void doubt_repeated_entries(const Function& function, size_t instance, Markers& entries) {
    doubt_repeats(entries, [&] { return is_made_once_at_most(function, instance); });
}

void doubt_repeated_markers(const Function& function, size_t instance, const Token& statement,
                            Markers& markers) {
    doubt_repeats(markers, [&] { return runs_once_at_most(function, instance, statement); });
}

} // namespace probec
