#include "probes/sites/call_checks.h"

#include "probes/locations/parameters.h"
#include "probes/sites/bypassed_statements.h"
#include "probes/sites/entry_markers.h"
#include "probes/sites/joins.h"
#include "probes/sites/marker_graph.h"
#include "probes/sites/merged_code.h"
#include "probes/sites/repeated_markers.h"
#include "probes/sites/split_functions.h"
#include "probes/sites/unswitched_loops.h"
#include "probes/sites/vectorised_loops.h"
#include "probes/sites/witness_markers.h"

#include <algorithm>

namespace probec {
namespace {

constexpr size_t most_inner_witnesses = 4;

// Finds the entry markers that other code than their call's statement leads to.
class PlaceCheck {
public:
    explicit PlaceCheck(const Function& function)
        : function_(function), flow_(function.flow()), witnesses_(function) {}

    [[nodiscard]] bool is_misplaced(size_t instance, Position entry,
                                    const std::vector<Flow::Index>& only_from) {
        const size_t caller = function_.instances[instance].parent;
        const LineAndColumn call = function_.unit.call_of(function_.instances[instance].die);
        const auto is_callers = [&](const Row& row) {
            return row.is_statement &&
                   function_.origin_of_line({function_.unit.lines().file_name(row.file),
                                             row.line}) == function_.instances[caller].origin;
        };
        const Flow::Index at = flow_.index_of(entry.address).value_or(0);
        std::vector<const Row*> earlier; // in the block
        for (Flow::Index one = flow_.basic_block_start(at); one <= at; one++)
            for (const Row& row : function_.rows_at(flow_.instructions()[one].address))
                if (row.position() < entry && is_callers(row))
                    earlier.push_back(&row);
        if (earlier.empty() || earlier.back()->line > call.line)
            return false;
        if (const auto source = FunctionSource::of(function_, caller))
            if (const SourceStatement* statement = source->first_statement_on(earlier.back()->line);
                statement != nullptr && statement->tokens[0].column == earlier.back()->column &&
                statement->tokens.back().line >= call.line) {
                Candidate marker{Candidate::Kind::Statement, &function_, caller,
                                 earlier.back()->position()};
                apply_arrival(marker, arrival_at(function_, marker.position, std::nullopt));
                if (marker.position.address == entry.address && !only_from.empty())
                    marker.only_from = only_from;
                if (!witnesses_.is_in_place(marker, *statement))
                    return true;
            }
        return caller != 0 &&
               std::ranges::any_of(entry_markers(function_, caller), [&](const EntryMarker& one) {
                   return one.instance == caller && one.position == earlier[0]->position() &&
                          is_misplaced(caller, one.position,
                                       one.position.address == entry.address
                                           ? only_from
                                           : std::vector<Flow::Index>{});
               });
    }

private:
    const Function& function_;
    const Flow& flow_;
    WitnessMarkers witnesses_;
};

void match_call_to_witness(const Function& function, size_t instance, std::vector<Candidate>& all) {
    const auto is_guess = [](const Candidate& one) {
        return one.skipped == Reason::StrayCode || one.doubt == Reason::EntryMarkerLost;
    };
    if (!function.flow().complete() || std::ranges::none_of(all, [&](const Candidate& one) {
            return is_guess(one) || one.doubt == Reason::SharedAddress;
        }))
        return;
    Markers marked;
    std::ranges::remove_copy_if(all, std::back_inserter(marked), is_guess);
    if (marked.empty() || std::ranges::any_of(all, [&](const Candidate& one) {
            return one.instance != instance || (one.skipped && !is_guess(one));
        }))
        return;
    for (const Markers& witness : WitnessMarkers(function).before_call(instance)) {
        // A copy may have lost the witness's marker too, unless that is on every path to it.
        const auto is_explained = [&](const Candidate& one) {
            return !is_guess(one) ||
                   (witness.size() == 1 && witness[0].only_from.empty() &&
                    function.flow().dominates(index_of(witness[0]), index_of(one)));
        };
        if (auto matched = std::ranges::all_of(all, is_explained) ? matched_to(witness, marked)
                                                                  : std::nullopt) {
            all = std::move(*matched);
            return;
        }
    }
}

// The entries of the calls that `instance` makes outside its loops, if they are sure.
void gather_inner_witnesses(const Function& function, size_t instance,
                            std::vector<Markers>& found) {
    const auto source = FunctionSource::of(function, instance);
    const std::vector<Instance>& all = function.instances;
    for (size_t i = instance + 1; source && i < all.size() && all[i].parent >= instance; i++) {
        const Token* name = all[i].parent == instance ? source->call_of(i, true) : nullptr;
        if (name == nullptr || source->region_of(*name).loops != 0 || is_split(function, i) ||
            found.size() == most_inner_witnesses)
            continue;
        if (Markers entries = entry_candidates(function, i);
            !entries.empty() && std::ranges::all_of(entries, [&](const Candidate& one) {
                return one.instance == i && !one.doubt && !one.skipped;
            }))
            found.push_back(std::move(entries));
    }
}

// Where a copy of a call has no marker, its first instruction is a guess. That is right if it makes
// the count equal to a witness's.
void confirm_guesses(const Function& function, size_t instance, std::vector<Candidate>& all) {
    const auto is_guess = [](const Candidate& one) {
        return one.doubt == Reason::EntryMarkerLost || one.doubt == Reason::NoMarkers;
    };
    const auto source = FunctionSource::of(function, instance);
    const auto may_be_out_of_step = [&](Die parameter) {
        return has_own(parameter, DW_AT_location) && source->may_assign(name_of(parameter));
    };
    if (!function.flow().complete() || std::ranges::none_of(all, is_guess) || !source ||
        is_split(function, instance) ||
        std::ranges::any_of(
            all, [&](const Candidate& one) { return one.instance != instance || one.skipped; }) ||
        std::ranges::any_of(parameters_of(function.instances[instance].die), may_be_out_of_step))
        return;
    Markers tried = all;
    for (Candidate& one : tried)
        if (is_guess(one))
            one.doubt = {};
    std::vector<Markers> witnesses;
    gather_inner_witnesses(function, instance, witnesses);
    std::ranges::move(WitnessMarkers(function).before_call(instance),
                      std::back_inserter(witnesses));
    for (const Markers& witness : witnesses)
        if (auto matched = matched_to(witness, tried)) {
            all = std::move(*matched);
            return;
        }
}

// GCC copies a call for a path on which it knows the outcome, and may leave nothing of the copy.
std::optional<u64> path_around_call(const Function& function, size_t instance, Markers entries) {
    const LineAndColumn place = function.unit.call_of(function.instances[instance].die);
    for (const EntryMarker& marker : entry_markers(function, instance))
        if (!marker.instance ||
            function.unit.call_of(function.instances[*marker.instance].die) == place)
            entries.push_back({.function = &function, .position = marker.position});
    for (const Markers& witness : WitnessMarkers(function).before_call(instance))
        if (const auto address = are_sure(witness) ? path_around(witness, entries) : std::nullopt;
            address && !is_split(function, witness[0].instance) &&
            !is_split(function, function.instances[instance].parent))
            return address;
    return std::nullopt;
}

// Null unless the caller's markers can be followed, and the statement always makes the call.
const SourceStatement* statement_of_call(const Function& function, size_t instance) {
    const MarkerGraph* graph = MarkerGraph::of(function, function.instances[instance].parent);
    return graph != nullptr ? graph->source().statement_that_calls(instance) : nullptr;
}

// Whether the `other` call is part of a statement that always begins before that of `instance`.
bool is_made_on_way_to(const Function& function, size_t other, size_t instance) {
    const size_t caller = function.instances[instance].parent;
    while (other > caller && function.instances[other].parent != caller)
        other = function.instances[other].parent;
    const auto source = other > caller ? FunctionSource::of(function, caller) : std::nullopt;
    const Token* name = source ? source->call_of(other, true) : nullptr;
    const SourceStatement* own = name != nullptr ? statement_of_call(function, instance) : nullptr;
    if (!source || own == nullptr)
        return false;
    const SourceStatement* others = source->statement_with(*name);
    while (own->dominator) {
        own = &source->statements()[own->dominator.value_or(0)];
        if (own == others)
            return true;
    }
    return false;
}

std::optional<u64> path_without_entry(const Function& function, size_t instance,
                                      const Markers& all) {
    const Instance& call = function.instances[instance];
    auto address =
        vector_store_of_loop(function, call.parent, function.unit.call_of(call.die).line);
    std::set<Flow::Index> entries = indices_of(all); // with those of calls that may share code
    for (const EntryMarker& marker : entry_markers(function, instance))
        if (!marker.instance || !is_made_on_way_to(function, *marker.instance, instance))
            entries.insert(function.flow().index_of(marker.position.address).value_or(0));
    if (!address)
        address = unmarked_turn_of_call(function, instance, entries);
    if (!address)
        address = entry_of_removed_loop(function, instance, indices_of(all));
    if (!address)
        address = path_around_call(function, instance, all);
    const SourceStatement* statement = address ? nullptr : statement_of_call(function, instance);
    if (statement == nullptr)
        return address;
    if (call.parent != 0 && statement->region == SourceRegion::once_per_call)
        address = path_without_call(function, call.parent, all);
    return address ? address : path_past_statement(function, call.parent, *statement, entries);
}

} // namespace

std::optional<u64> path_without_call(const Function& function, size_t instance,
                                     const Markers& inner) {
    const Markers entries = entry_candidates(function, instance);
    for (const Candidate& entry : entries)
        if (entry.skipped == Reason::LineMarkerLost && inner.size() < entries.size())
            return entry.position.address;
    return std::nullopt;
}

void check_call(const Function& function, size_t instance, std::vector<Candidate>& all) {
    clear_doubt_of_merging(all);
    PlaceCheck places(function);
    for (Candidate& one : all)
        if (one.instance == instance && !one.doubt && !one.skipped && function.flow().complete() &&
            places.is_misplaced(instance, one.position, one.only_from))
            apply_arrival(one, Arrival::Misplaced);
    match_call_to_witness(function, instance, all);
    confirm_guesses(function, instance, all);
    doubt_repeated_entries(function, instance, all);
    if (!function.flow().complete())
        return;
    // A copy that only computes is found as one that left no code would be.
    Markers marked = all;
    std::erase_if(marked, [&](const Candidate& one) {
        return one.skipped == Reason::StrayCode && statement_of_call(function, instance) != nullptr;
    });
    if (marked.empty() || std::ranges::any_of(marked, [](const Candidate& one) {
            return one.skipped || (one.doubt && one.doubt != Reason::SharedAddress);
        }))
        return;
    all = std::move(marked);
    if (const auto address = path_without_entry(function, instance, all)) {
        all.push_back(call_candidate(function, instance, {*address}));
        all.back().skipped = {
            Reason::LineMarkerLost,
            std::to_string(function.unit.call_of(function.instances[instance].die).line)};
    }
}

} // namespace probec
