#include "probes/sites/candidate.h"

#include "probes/sites/call_checks.h"
#include "probes/sites/entry_markers.h"
#include "probes/sites/joins.h"
#include "probes/sites/removed_tests.h"
#include "probes/sites/split_functions.h"
#include "probes/sites/unmarked_calls.h"
#include <algorithm>

namespace probec {
namespace {

std::vector<Candidate> out_of_line_candidates(const Function& function) {
    const Symbol* symbol = function.symbol();
    // A deleting destructor (D0) calls the ordinary one, so probing both would fire twice.
    if (function.symbol_name().is_piece || (symbol == nullptr && !function.image.is_program()) ||
        (function.unit.is_cpp && symbol != nullptr &&
         std::string_view(symbol->name).ends_with("D0Ev") && name_of(function.die())[0] == '~'))
        return {};
    Candidate candidate = call_candidate(function, 0, {function.entry(), 0});
    const auto first = function.flow().index_of(function.entry());
    if (first && function.flow().is_join(*first))
        candidate.doubt = Reason::LoopToEntry;
    return {candidate};
}

class InlinedCall {
public:
    InlinedCall(const Function& function, size_t instance)
        : function_(function), flow_(function.flow()), unit_(function.unit), instance_(instance),
          self_(function.instances[instance]), declared_(unit_.declaration_of(self_.die)) {}

    std::vector<Candidate> candidates() {
        std::vector<Candidate> all = unowned_copies();
        if (is_inlined_part(function_, instance_) || is_resumed_by_part(function_, instance_))
            return all;
        const std::vector<EntryMarker>& markers = entry_markers(function_, instance_);
        if (std::ranges::none_of(markers, [&](const EntryMarker& one) { return may_be_own(one); }))
            return unmarked_candidates(function_, instance_);
        Reason doubt;
        if (looks_like_inlined_part(function_, instance_) &&
            function_.declaration_of(self_.parent) != declared_)
            doubt = Reason::SplitCall;
        if (!flow_.complete())
            doubt = Reason::Undecodable;
        for (const EntryMarker& marker : markers)
            if (marker.instance == instance_)
                all.push_back(candidate_at(marker, doubt));
        if (flow_.complete())
            add_unmarked_copies(markers, all);
        return all;
    }

private:
    [[nodiscard]] bool may_be_own(const EntryMarker& marker) const {
        return marker.instance.value_or(instance_) == instance_;
    }

    [[nodiscard]] bool is_of_own_part(const EntryMarker& marker) const {
        const Instance& other = function_.instances[marker.instance.value_or(0)];
        return other.parent == instance_ && unit_.call_of(other.die) == declared_;
    }

    [[nodiscard]] Candidate candidate_at(const EntryMarker& marker, const Reason& doubt) const {
        Candidate candidate = call_candidate(function_, instance_, marker.position);
        candidate.doubt = marker.is_certain ? doubt : Reason::EntryMarkerLost;
        apply_arrival(candidate, arrival_at(function_, marker.position, marker.instance));
        if (marker.instance && may_lack_its_test(function_, instance_, marker.position))
            candidate.doubt = Reason::TestRemoved;
        return candidate;
    }

    // The copies that could be of any of the function's calls are given with the first of those.
    [[nodiscard]] std::vector<Candidate> unowned_copies() const {
        std::vector<Candidate> all;
        for (const EntryMarker& marker : entry_markers(function_, instance_))
            if (!marker.instance &&
                std::ranges::find(function_.instances.begin() + 1, function_.instances.end(),
                                  self_.origin, &Instance::origin)
                        ->die.addr == self_.die.addr) {
                Candidate& candidate = all.emplace_back(candidate_at(marker, {}));
                candidate.instance = function_.instances.size();
                candidate.file.clear();
                candidate.line = 0;
            }
        return all;
    }

    // Where the call's code can run without an entry having been passed, the compiler has made a
    // copy of the call and dropped its marker, or else has only moved that code.
    void add_unmarked_copies(const std::vector<EntryMarker>& markers,
                             std::vector<Candidate>& all) const {
        std::vector<Flow::Index> entries;
        std::vector<Flow::Index> all_entries;
        for (const EntryMarker& marker : markers)
            if (const auto at = flow_.index_of(marker.position.address);
                at && !is_of_own_part(marker)) {
                all_entries.push_back(*at);
                if (may_be_own(marker))
                    entries.push_back(*at);
            }
        const std::vector<bool> bypassed = flow_.reachable_without(entries);
        std::vector<Flow::Index> strays;
        for (const Range& range : function_.ranges(instance_))
            for (auto at = flow_.index_of(range.begin).value_or(~Flow::Index{0});
                 at < bypassed.size() && flow_.instructions()[at].address < range.end; at++)
                if (bypassed[at] && !is_excused(at, entries, all_entries))
                    strays.push_back(at);
        if (strays.empty())
            return;
        // Mere computations are mostly moved ones, at which a probe would report calls that are not
        // made.
        if (std::ranges::none_of(strays, [&](Flow::Index at) { return shows_a_call(at); })) {
            all.push_back(
                call_candidate(function_, instance_, {flow_.instructions()[strays[0]].address}));
            all.back().skipped = Reason::StrayCode;
            return;
        }
        std::ranges::copy(strays, std::back_inserter(entries));
        const std::vector<bool> outside = flow_.reachable_without(entries);
        for (const Flow::Index at : strays) {
            Candidate copy =
                call_candidate(function_, instance_, {flow_.instructions()[at].address, 0});
            copy.doubt = Reason::EntryMarkerLost;
            const std::vector<Flow::Index> sources = flow_.predecessors(at);
            std::ranges::copy_if(sources, std::back_inserter(copy.only_from),
                                 [&](Flow::Index from) { return outside[from]; });
            if (copy.only_from.empty() && copy.position.address != function_.entry())
                continue;
            if (copy.only_from.size() == sources.size())
                copy.only_from.clear();
            all.push_back(std::move(copy));
        }
    }

    [[nodiscard]] bool has_own_marker(const Instruction& instruction) const {
        return std::ranges::any_of(function_.rows_at(instruction.address), [&](const Row& row) {
            return row.is_statement && function_.is_within(row, instance_);
        });
    }

    [[nodiscard]] bool shows_a_call(Flow::Index at) const {
        const Instruction& own = flow_.instructions()[at];
        return (own.kind != Instruction::Kind::Plain && own.kind != Instruction::Kind::Jump) ||
               flow_.effects(at).stores || has_own_marker(own);
    }

    // The spills, moves and jumps that GCC adds late have no place in the source. At the start of a
    // block, they seem to be part of whatever lies before them in memory.
    [[nodiscard]] bool inherits_its_place(Flow::Index at) const {
        using enum Instruction::Kind;
        const Flow::Index start = flow_.basic_block_start(at);
        if (start == 0 || function_.places_of(at).empty() ||
            flow_.instructions()[start - 1].end() != flow_.instructions()[start].address)
            return false;
        for (Flow::Index one = start; one <= at; one++) {
            const Instruction& own = flow_.instructions()[one];
            const Effects& effects = flow_.effects(one);
            const bool is_move = own.kind == Plain &&
                                 (effects.uses_stack || (!effects.stores && !effects.load_base));
            if ((!is_move && own.kind != Jump && own.kind != Return) ||
                function_.places_of(one) != function_.places_of(start - 1) || has_own_marker(own))
                return false;
        }
        return true;
    }

    // Whether the call's instruction `at` can run without its entry, yet no call is missed.
    [[nodiscard]] bool is_excused(Flow::Index at, const std::vector<Flow::Index>& entries,
                                  const std::vector<Flow::Index>& all_entries) const {
        const Instruction::Kind kind = flow_.instructions()[at].kind;
        if (kind == Instruction::Kind::Padding || inherits_its_place(at) ||
            std::ranges::any_of(entries,
                                [&](Flow::Index entry) { return flow_.dominates(at, entry); }))
            return true;
        // A computation that was hoisted into only some of the paths to the entry.
        bool leads_to_entry = false;
        if (kind == Instruction::Kind::Plain && !flow_.effects(at).stores)
            flow_.walk_on(at, [&](Flow::Index later) {
                leads_to_entry |= std::ranges::count(entries, later) != 0;
                return !leads_to_entry && flow_.rank(later) > flow_.rank(at);
            });
        return leads_to_entry || is_shared_with_other_calls(at, all_entries);
    }

    // Tail merging gives two calls of the function one copy of their last instructions. Then each
    // path comes from an entry, with no statement of the caller's since.
    [[nodiscard]] bool
    is_shared_with_other_calls(Flow::Index at, const std::vector<Flow::Index>& all_entries) const {
        if (std::ranges::count(all_entries, at) != 0)
            return true;
        const auto is_callers = [&](const Row& row) {
            return row.is_statement && !function_.is_within(row, instance_);
        };
        bool is_shared = true;
        flow_.walk_back(at, [&](Flow::Index before) {
            const u64 address = flow_.instructions()[before].address;
            if (!is_shared || std::ranges::count(all_entries, before) != 0)
                return false;
            return is_shared = address != function_.entry() &&
                               std::ranges::none_of(function_.rows_at(address), is_callers);
        });
        return is_shared;
    }

    const Function& function_;
    const Flow& flow_;
    const Unit& unit_;
    size_t instance_;
    const Instance& self_;
    LineAndColumn declared_;
};

} // namespace

Candidate call_candidate(const Function& function, size_t instance, Position position) {
    const Die die = function.instances[instance].die;
    Candidate candidate{instance == 0 ? Candidate::Kind::Entry : Candidate::Kind::InlinedEntry,
                        &function, instance, position, name_of(die)};
    candidate.file = instance == 0
                         ? function.unit.declaring_file(die)
                         : function.unit.lines().path(number_of(die, DW_AT_call_file).value_or(0));
    candidate.line = number_of(die, instance == 0 ? DW_AT_decl_line : DW_AT_call_line).value_or(0);
    return candidate;
}

std::vector<Candidate> unchecked_entries(const Function& function, size_t instance) {
    if (!function.image.holds_code(function.entry()))
        return {}; // the linker dropped it
    const auto [known, is_new] =
        KnownCandidates::of(function).unchecked_entries.try_emplace(instance);
    if (is_new)
        known->second = instance == 0 ? out_of_line_candidates(function)
                                      : InlinedCall(function, instance).candidates();
    return known->second;
}

std::vector<Candidate> entry_candidates(const Function& function, size_t instance) {
    const auto [known, is_new] = KnownCandidates::of(function).entries.try_emplace(instance);
    if (!is_new)
        return known->second;
    known->second = unchecked_entries(function, instance);
    if (function.unit.has_markers && instance != 0)
        check_call(function, instance, known->second);
    return known->second;
}

Candidate instruction_candidate(const Function& function, u64 address) {
    if (address == function.entry() && !function.symbol_name().is_piece)
        return call_candidate(function, 0, {address, 0});
    Candidate candidate{
        Candidate::Kind::Instruction, &function, 0, {address}, name_of(function.die())};
    if (const Row* row = function.unit.lines().row_of(address)) {
        candidate.file = function.unit.lines().path(row->file);
        candidate.line = row->line;
    }
    return candidate;
}

} // namespace probec
