#include "probes/sites/marker_checks.h"

#include "probes/sites/bypassed_statements.h"
#include "probes/sites/entry_markers.h"
#include "probes/sites/joins.h"
#include "probes/sites/merged_code.h"
#include "probes/sites/shared_returns.h"
#include "probes/sites/split_functions.h"
#include "probes/sites/unmarked_lines.h"
#include "probes/sites/unswitched_loops.h"
#include "probes/sites/vectorised_loops.h"
#include "probes/sites/witness_markers.h"

#include <algorithm>

namespace probec {
namespace {

// Of one call or line. Each doubles the ways that are tried.
constexpr size_t most_joins = 8;

Flow::Index index_of(const Candidate& marker) {
    return marker.function->flow().index_of(marker.position.address).value_or(0);
}

std::set<Flow::Index> indices_of(const Markers& markers) {
    std::set<Flow::Index> indices;
    std::ranges::transform(markers, std::inserter(indices, indices.end()), index_of);
    return indices;
}

// For a marker of `own` that only one edge passes, the instruction that the edge leaves.
std::set<Flow::Index> passed_before(const Markers& own, const Markers& all) {
    std::set<Flow::Index> indices = indices_of(all);
    for (const Candidate& marker : own)
        if (!marker.only_from.empty()) {
            indices.erase(index_of(marker));
            indices.insert(marker.only_from.begin(), marker.only_from.end());
        }
    return indices;
}

bool are_sure(const Markers& markers) {
    return std::ranges::none_of(markers, [](const Candidate& one) { return bool(one.doubt); });
}

// Nothing if one of them is on a path that never ends the function.
std::optional<u64> total_count(const Markers& markers) {
    u64 total = 0;
    for (const Candidate& marker : markers) {
        const Frequencies& frequencies = marker.function->frequencies();
        const u64 count = marker.only_from.empty()
                              ? frequencies.count(index_of(marker))
                              : frequencies.count(marker.only_from[0], index_of(marker));
        if (count == 0)
            return std::nullopt;
        total += count;
    }
    return total;
}

// Decides for each marker at a shared address whether all paths pass it, or only the one that falls
// through. Nothing unless exactly one choice gives the witness's count.
std::optional<Markers> matched_to(const Markers& witness, const Markers& markers) {
    const auto wanted = are_sure(witness) ? total_count(witness) : std::nullopt;
    const auto open = static_cast<size_t>(
        std::ranges::count_if(markers, [](const Candidate& one) { return bool(one.doubt); }));
    // Copies that were specialised for a constant and merged again keep that of one.
    const auto holds_for_all_paths = [&](const Candidate& marker) {
        return marker.arrival == Arrival::Unknown ||
               ((marker.arrival == Arrival::InMergedCode || marker.arrival == Arrival::Misplaced) &&
                markers.size() == 1);
    };
    std::optional<Markers> found;
    for (u32 choice = 0; wanted && open <= most_joins && choice < 1U << open; choice++) {
        Markers tried = markers;
        u32 left = choice;
        bool is_possible = true;
        for (Candidate& marker : tried) {
            if (!marker.doubt)
                continue;
            const bool falls_through = (std::exchange(left, left >> 1) & 1) != 0;
            is_possible &= std::exchange(marker.doubt, {}) == Reason::SharedAddress &&
                           (falls_through ? marker.function->flow().is_join(index_of(marker)) &&
                                                marker.position.address != marker.function->entry()
                                          : holds_for_all_paths(marker));
            if (falls_through)
                marker.only_from = {index_of(marker) - 1};
        }
        if (!is_possible || total_count(tried) != wanted)
            continue;
        if (found)
            return std::nullopt;
        found = std::move(tried);
    }
    return found;
}

// A marker of the witness from which a path ends the function, or comes to the witness again, and
// passes none of `markers`.
std::optional<u64> path_around(const Markers& witness, const Markers& markers) {
    const Flow& flow = witness[0].function->flow();
    const std::set<Flow::Index> starts = indices_of(witness);
    const std::set<Flow::Index> stops = indices_of(markers);
    for (const Flow::Index start : starts) {
        bool escapes = false;
        if (!stops.contains(start))
            flow.walk_on(start, [&](Flow::Index at) {
                escapes |=
                    !stops.contains(at) && (starts.contains(at) || leaves_function(flow, at));
                return !escapes && !stops.contains(at);
            });
        if (escapes)
            return flow.instructions()[start].address;
    }
    return std::nullopt;
}

class LineCheck {
public:
    LineCheck(const Function& function, u64 line, const Markers& all, WitnessMarkers& witnesses)
        : function_(function), flow_(function.flow()), line_(line), all_(all),
          witnesses_(witnesses) {}

    // The markers of one instance, after the checks.
    Markers checked(size_t instance) {
        Markers own;
        std::ranges::copy_if(all_, std::back_inserter(own),
                             [&](const Candidate& one) { return one.instance == instance; });
        clear_doubt_of_merging(own);
        const auto source = FunctionSource::of(function_, instance);
        const SourceStatement* statement = source ? source->first_statement_on(line_) : nullptr;
        const std::vector<Markers> witnesses =
            statement != nullptr ? witnesses_.before(instance, *statement) : std::vector<Markers>{};
        const auto match = [&] {
            for (const Markers& witness : witnesses)
                if (auto matched = own.empty() ? std::nullopt : matched_to(witness, own)) {
                    own = std::move(*matched);
                    return true;
                }
            return false;
        };
        if (statement != nullptr && !match()) {
            bool has_new_doubt = false;
            for (Candidate& marker : own)
                if (!marker.doubt && (!witnesses_.is_in_place(marker, *statement) ||
                                      misplaced_entry_before(marker))) {
                    marker.doubt = Reason::SharedAddress;
                    has_new_doubt = true;
                }
            if (has_new_doubt)
                match();
        }
        const std::set<u64> shared = statement != nullptr && !own.empty()
                                         ? shared_markers_of_return(function_, instance, *statement)
                                         : std::set<u64>{};
        for (Candidate& marker : own)
            if (statement != nullptr && !marker.doubt &&
                ((marker.only_from.empty() && shared.contains(marker.position.address)) ||
                 witnesses_.precedes_copy(marker, *statement) || runs_with_misplaced_entry(marker)))
                marker.doubt = Reason::SharedAddress;
        if (const auto address = lost_marker(instance, own, statement, witnesses))
            own.push_back({.kind = Candidate::Kind::Statement,
                           .function = &function_,
                           .instance = instance,
                           .position = {*address},
                           .name = name_of(function_.instances[instance].die),
                           .file = function_.unit.declaring_file(function_.instances[instance].die),
                           .line = line_,
                           .skipped = {Reason::LineMarkerLost, std::to_string(line_)}});
        return own;
    }

private:
    [[nodiscard]] std::optional<Flow::Index> misplaced_entry_before(const Candidate& marker) const {
        for (const Candidate& entry :
             marker.instance != 0 ? entry_candidates(function_, marker.instance) : Markers{})
            if (entry.doubt && entry.arrival == Arrival::Misplaced &&
                entry.position < marker.position &&
                flow_.dominates(index_of(entry), index_of(marker)))
                return index_of(entry);
        return std::nullopt;
    }

    // The witnesses of such a marker are misplaced with it.
    [[nodiscard]] bool runs_with_misplaced_entry(const Candidate& marker) const {
        const auto entry = misplaced_entry_before(marker);
        return entry && function_.frequencies().are_equal(*entry, index_of(marker));
    }

    // Whether the instance is a call that has code, and has lost its entry's marker and the line's.
    [[nodiscard]] bool has_no_markers(size_t instance) const {
        const auto may_be_own = [&](const EntryMarker& one) {
            return one.instance.value_or(instance) == instance;
        };
        return instance != 0 && !function_.ranges(instance).empty() &&
               std::ranges::count(all_, instance, &Candidate::instance) == 0 &&
               std::ranges::none_of(entry_markers(function_, instance), may_be_own) &&
               !is_split(function_, instance);
    }

    // This looks at the markers of all instances, since one may have been given to the wrong one.
    [[nodiscard]] std::optional<u64> lost_marker(size_t instance, const Markers& own,
                                                 const SourceStatement* statement,
                                                 const std::vector<Markers>& witnesses) const {
        for (const Markers& witness : witnesses)
            if (const auto address = path_around(witness, all_);
                address && !is_split(function_, witness[0].instance) &&
                !is_split(function_, instance))
                return address;
        if (has_no_markers(instance))
            return function_.ranges(instance)[0].begin;
        // The copy of a call that has lost its entry's marker may have lost its lines' too.
        if (statement != nullptr && statement->region == SourceRegion::once_per_call &&
            instance != 0)
            for (const Candidate& entry : entry_candidates(function_, instance))
                if (entry.doubt == Reason::EntryMarkerLost && !entry.skipped)
                    if (const auto address = path_around({entry}, all_))
                        return address;
        std::vector<Flow::Index> marked;
        std::ranges::transform(all_, std::back_inserter(marked), index_of);
        const std::vector<bool> bypassed = flow_.reachable_without(marked);
        if (statement != nullptr && !is_split(function_, instance))
            if (const auto address = later_marker_without(instance, *statement, bypassed))
                return address;
        if (statement != nullptr)
            if (const auto address = vector_store_of_loop(function_, instance, line_))
                return address;
        if (statement != nullptr && !is_split(function_, instance))
            if (const auto address =
                    unmarked_turn_of_statement(function_, instance, *statement, indices_of(all_)))
                return address;
        if (const auto source = FunctionSource::of(function_, instance);
            source && statement != nullptr)
            if (const auto address = marker_of_removed_loop(function_, instance, *source,
                                                            *statement, indices_of(own)))
                return address;
        if (statement != nullptr)
            if (const auto address =
                    path_past_statement(function_, instance, *statement, passed_before(own, all_)))
                return address;
        return code_without_marker(instance, marked, bypassed);
    }

    // The marker of a later statement that is passed more often than the line's can be.
    [[nodiscard]] std::optional<u64> later_marker_without(size_t instance,
                                                          const SourceStatement& statement,
                                                          const std::vector<bool>& bypassed) const {
        const auto source = FunctionSource::of(function_, instance);
        const std::set<Flow::Index> marked = indices_of(all_);
        for (const Candidate& later : witnesses_.dominated_by(instance, statement)) {
            const Flow::Index at = index_of(later);
            if (marked.contains(at))
                continue;
            if (!marked.empty() && std::ranges::none_of(marked, [&](Flow::Index one) {
                    return flow_.leads_to(one, at);
                }))
                return later.position.address;
            const auto from = sure_to_pass(later);
            if (!from)
                continue;
            const u32 later_loops = source->first_statement_on(later.line)->loops;
            const bool misses_a_turn = statement.loops != 0 && later_loops == statement.loops &&
                                       *from == at && flow_.leads_to(at, at, marked);
            const bool has_left_its_loop = marked.size() == 1 &&
                                           loop_depth(flow_, *marked.begin()) < statement.loops &&
                                           loop_depth(flow_, at) >= later_loops;
            if (bypassed[*from] || misses_a_turn || has_left_its_loop)
                return later.position.address;
        }
        return std::nullopt;
    }

    // An instruction that runs only along with the marker's statement.
    [[nodiscard]] std::optional<Flow::Index> sure_to_pass(const Candidate& marker) const {
        const Flow::Index at = index_of(marker);
        if (!marker.doubt)
            return marker.only_from.empty() ? at : marker.only_from[0];
        // At a join, that is the one that falls through, if the statement's own code follows.
        const InstancePlace* place = function_.place_in(marker.instance, at);
        return place != nullptr && place->source.line == marker.line &&
                       std::ranges::count(flow_.predecessors(at), at - 1) != 0
                   ? std::optional(at - 1)
                   : std::nullopt;
    }

    // A store, call or test of the line that can run without any marker of that line before it.
    [[nodiscard]] std::optional<u64> code_without_marker(size_t instance,
                                                         const std::vector<Flow::Index>& marked,
                                                         const std::vector<bool>& bypassed) const {
        const std::string_view file = function_.declaration_of(instance).file_name;
        for (auto [own, end] = function_.instructions_of(instance).equal_range(line_); own != end;
             ++own) {
            const Flow::Index at = own->second;
            const Instruction& here = flow_.instructions()[at];
            const Row& row = *function_.unit.lines().row_of(here.address);
            // An instruction without a place of its own is in the row before it.
            const bool is_own =
                row.address >= flow_.instructions()[flow_.basic_block_start(at)].address &&
                function_.place_in(instance, at)->source.file_name == file;
            const Effects effects = flow_.effects(at);
            if (bypassed[at] && is_own && !leads_to_part(function_, instance, at) &&
                ((row.is_statement && row.address == here.address) ||
                 here.kind == Instruction::Kind::Call || here.kind == Instruction::Kind::Branch ||
                 (effects.stores && !effects.uses_stack)) &&
                std::ranges::none_of(marked,
                                     [&](Flow::Index one) { return flow_.dominates(at, one); }))
                return here.address;
        }
        return std::nullopt;
    }

    const Function& function_;
    const Flow& flow_;
    u64 line_;
    const Markers& all_;
    WitnessMarkers& witnesses_;
};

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

// GCC copies a call for a path on which it knows the outcome, and may leave nothing of the copy.
std::optional<u64> path_around_call(const Function& function, size_t instance) {
    const LineAndColumn place = function.unit.call_of(function.instances[instance].die);
    Markers entries;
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

} // namespace

void check_call(const Function& function, size_t instance, std::vector<Candidate>& all) {
    clear_doubt_of_merging(all);
    PlaceCheck places(function);
    for (Candidate& one : all)
        if (one.instance == instance && !one.doubt && !one.skipped && function.flow().complete() &&
            places.is_misplaced(instance, one.position, one.only_from))
            apply_arrival(one, Arrival::Misplaced);
    match_call_to_witness(function, instance, all);
    if (all.empty() || !function.flow().complete() ||
        std::ranges::any_of(all, [](const Candidate& one) {
            return one.skipped || (one.doubt && one.doubt != Reason::SharedAddress);
        }))
        return;
    const Instance& call = function.instances[instance];
    const u64 line = function.unit.call_of(call.die).line;
    auto address = vector_store_of_loop(function, call.parent, line);
    std::set<Flow::Index> entries; // of all the function's calls, which may share code
    for (const EntryMarker& marker : entry_markers(function, instance))
        entries.insert(function.flow().index_of(marker.position.address).value_or(0));
    if (!address)
        address = unmarked_turn_of_call(function, instance, entries);
    if (!address)
        address = path_around_call(function, instance);
    if (const auto caller = FunctionSource::of(function, call.parent); caller && !address)
        if (const Token* name = caller->call_of(instance))
            if (const SourceStatement* statement = caller->statement_with(*name);
                statement != nullptr && caller->region_of(*name).id == statement->region)
                address = path_past_statement(function, call.parent, *statement, entries);
    if (address) {
        all.push_back(call_candidate(function, instance, {*address}));
        all.back().skipped = {Reason::LineMarkerLost, std::to_string(line)};
    }
}

void check_line(const Function& function, const std::vector<size_t>& owners, u64 line,
                std::vector<Candidate>& all) {
    Markers checked;
    WitnessMarkers witnesses(function);
    LineCheck check(function, line, all, witnesses);
    for (const size_t instance : owners)
        std::ranges::move(check.checked(instance), std::back_inserter(checked));
    std::ranges::copy_if(all, std::back_inserter(checked),
                         [](const Candidate& one) { return !one.has_instance(); });
    std::ranges::stable_sort(checked, {}, &Candidate::position);
    all = std::move(checked);
}

std::vector<Candidate>
lines_without_marker(const Function& function, const std::vector<u32>& files,
                     const std::function<bool(size_t instance, u64 line)>& is_wanted) {
    std::vector<Candidate> lost;
    if (files.empty() || !function.unit.has_markers)
        return lost;
    const std::set<u64> marked = marked_lines(function, files);
    WitnessMarkers witnesses(function);
    for (const size_t i : instances_declared_in(function, files)) {
        const auto source = FunctionSource::of(function, i);
        if (!source)
            continue;
        for (u64 line = source->first_line(); line <= source->last_line(); line++)
            if (is_wanted(i, line) && !marked.contains(line) &&
                source->first_statement_on(line) != nullptr && function.flow().complete() &&
                !has_code_for(function, i, line))
                std::ranges::move(LineCheck(function, line, {}, witnesses).checked(i),
                                  std::back_inserter(lost));
    }
    for (Candidate& one : lost)
        one.function = nullptr;
    return lost;
}

} // namespace probec
