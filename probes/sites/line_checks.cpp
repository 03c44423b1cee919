#include "probes/sites/line_checks.h"

#include "probes/sites/bypassed_statements.h"
#include "probes/sites/call_checks.h"
#include "probes/sites/entry_markers.h"
#include "probes/sites/joins.h"
#include "probes/sites/merged_code.h"
#include "probes/sites/repeated_markers.h"
#include "probes/sites/shared_returns.h"
#include "probes/sites/split_functions.h"
#include "probes/sites/unmarked_lines.h"
#include "probes/sites/unswitched_loops.h"
#include "probes/sites/vectorised_loops.h"
#include "probes/sites/witness_markers.h"

#include <algorithm>

namespace probec {
namespace {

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
        if (statement != nullptr && !source->may_be_macro(statement->tokens[0]))
            doubt_repeated_markers(function_, instance, statement->tokens[0], own);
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

    // The copy of a call that has lost its entry's marker may have lost its lines' too.
    [[nodiscard]] std::optional<u64> path_without_entry(size_t instance, const Markers& own) const {
        for (const Candidate& entry : entry_candidates(function_, instance))
            if (entry.doubt == Reason::EntryMarkerLost && !entry.skipped)
                if (const auto address = path_around({entry}, all_))
                    return address;
        return path_without_call(function_, instance, own);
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
        if (statement != nullptr && statement->region == SourceRegion::once_per_call &&
            instance != 0)
            if (const auto address = path_without_entry(instance, own))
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
            if (const auto address =
                    statement->region == SourceRegion::once_per_call
                        ? entry_of_removed_loop(function_, instance, indices_of(own))
                        : marker_of_removed_loop(function_, instance, *source, *statement,
                                                 indices_of(own)))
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

} // namespace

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
