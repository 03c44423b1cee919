#include "probes/sites/unmarked_calls.h"

#include "probes/sites/function_source.h"

#include <algorithm>

namespace probec {
namespace {

class UnmarkedCall {
public:
    UnmarkedCall(const Function& function, size_t instance)
        : function_(function), flow_(function.flow()), unit_(function.unit), instance_(instance),
          die_(function.instances[instance].die) {
        for (const Range& range : function.ranges(instance))
            for (auto at = flow_.index_of(range.begin).value_or(~Flow::Index{0});
                 at < flow_.instructions().size() && address_of(at) < range.end; at++)
                if (flow_.is_reachable(at) &&
                    flow_.instructions()[at].kind != Instruction::Kind::Padding && has_line(at))
                    own_.insert(at);
    }

    [[nodiscard]] std::vector<Candidate> candidates() const {
        if (own_.empty() || !flow_.complete())
            return {at_lowest_address()};
        if (!function_.is_optimised())
            return {unoptimised()};
        const std::vector<bool> outside = flow_.reachable_without({own_.begin(), own_.end()});
        std::vector<Candidate> all;
        for (const Flow::Index at : own_) {
            const std::vector<Flow::Index> sources = flow_.predecessors(at);
            std::vector<Flow::Index> entering;
            std::ranges::copy_if(sources, std::back_inserter(entering), [&](Flow::Index from) {
                return outside[from] || (flow_.dominates(at, from) && !is_own_loop(at, from));
            });
            if (address_of(at) != function_.entry() &&
                std::ranges::none_of(sources, [&](Flow::Index from) { return outside[from]; }))
                continue;
            Candidate& candidate =
                all.emplace_back(call_candidate(function_, instance_, {address_of(at)}));
            candidate.doubt = Reason::NoMarkers;
            if (entering.size() != sources.size())
                candidate.only_from = std::move(entering);
        }
        if (all.size() == 1 && !unit_.by_gcc && all[0].only_from.empty() &&
            is_proved(all[0].position.address))
            all[0].doubt = {};
        return all;
    }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }

    // Clang gives line 0 to an instruction that it moved to another block, or merged from two.
    [[nodiscard]] bool has_line(Flow::Index at) const {
        const Row* row = unit_.lines().row_of(address_of(at));
        return row != nullptr && row->line != 0;
    }

    // Whether the loop from `header` to `latch` is within the call: no branch of it is the
    // caller's.
    [[nodiscard]] bool is_own_loop(Flow::Index header, Flow::Index latch) const {
        const auto is_callers = [&](Flow::Index at) {
            const Instruction::Kind kind = flow_.instructions()[at].kind;
            return !own_.contains(at) && has_line(at) &&
                   (kind == Instruction::Kind::Branch || kind == Instruction::Kind::Call);
        };
        bool is_own = latch == header;
        if (!is_own && !is_callers(latch))
            flow_.walk_back(latch, [&](Flow::Index at) {
                is_own |= at == header;
                return !is_own && !is_callers(at);
            });
        return is_own;
    }

    [[nodiscard]] Candidate at_lowest_address() const {
        const std::vector<Range>& ranges = function_.ranges(instance_);
        Candidate candidate = call_candidate(
            function_, instance_, {ranges.empty() ? function_.entry() : ranges[0].begin});
        if (ranges.empty())
            candidate.skipped = {Reason::NoCodeLeft, candidate.name,
                                 std::to_string(candidate.line)};
        else
            candidate.doubt = Reason::NoMarkers;
        return candidate;
    }

    [[nodiscard]] Candidate unoptimised() const {
        const Range first = function_.ranges(instance_)[0];
        const LineAndColumn declared = unit_.declaration_of(die_);
        u64 address = own_address(die_, DW_AT_entry_pc).value_or(first.begin);
        // Clang may first store the parameters, on the declaration's line or on line 0.
        for (const Row& row : unit_.by_gcc ? std::span<const Row>{} : unit_.lines().rows_in(first))
            if (row.line != 0 && (row.line != declared.line || row.column > declared.column) &&
                row.is_statement) {
                address = row.address;
                break;
            }
        Candidate candidate = call_candidate(function_, instance_, {address});
        const auto at = flow_.index_of(address);
        if (!at)
            candidate.doubt = Reason::NoMarkers;
        else if (std::ranges::any_of(flow_.predecessors(*at), [&](Flow::Index before) {
                     return before >= *at && own_.contains(before);
                 }))
            candidate.doubt = Reason::BeginsWithLoop;
        return candidate;
    }

    [[nodiscard]] bool acts(Flow::Index at) const {
        const Instruction::Kind kind = flow_.instructions()[at].kind;
        const Effects effects = flow_.effects(at);
        return kind == Instruction::Kind::Call || kind == Instruction::Kind::Branch ||
               (effects.stores && !effects.uses_stack);
    }

    // The place of an instruction in the source of each instance, from its own out to this one.
    [[nodiscard]] std::vector<std::pair<size_t, LineAndColumn>> places_of(Flow::Index at) const {
        size_t inner = function_.innermost_at(address_of(at));
        std::vector<std::pair<size_t, LineAndColumn>> places{
            {inner, unit_.source_of(*unit_.lines().row_of(address_of(at)))}};
        for (; inner != instance_ && inner != 0; inner = function_.instances[inner].parent)
            places.emplace_back(function_.instances[inner].parent,
                                unit_.call_of(function_.instances[inner].die));
        return places;
    }

    [[nodiscard]] bool runs_once_in_each_call(Flow::Index at) const {
        const auto places = places_of(at);
        return std::ranges::all_of(places,
                                   [&](const auto& place) {
                                       const auto source =
                                           FunctionSource::of(function_, place.first);
                                       return source && source->is_always_reached(
                                                            place.second.line, place.second.column);
                                   }) &&
               std::ranges::none_of(own_, [&](Flow::Index other) {
                   return other != at && acts(other) && places_of(other) == places;
               });
    }

    [[nodiscard]] bool is_proved(u64 entry) const {
        const auto source = FunctionSource::of(function_, instance_);
        // Where Clang merges the ends of two calls, it describes the shared part as a third, on
        // line 0.
        if (!source || std::ranges::any_of(function_.instances.begin() + 1,
                                           function_.instances.end(), [&](const Instance& other) {
                                               return other.origin ==
                                                          function_.instances[instance_].origin &&
                                                      unit_.call_of(other.die).line == 0;
                                           }))
            return false;
        for (const Die child : Children(origin_of(die_)))
            if (tag_of(child) == DW_TAG_formal_parameter && source->may_assign(name_of(child)))
                return false;
        return std::ranges::any_of(
            flow_.rest_of_block(flow_.index_of(entry).value_or(0)), [&](Flow::Index at) {
                return own_.contains(at) && acts(at) && runs_once_in_each_call(at);
            });
    }

    const Function& function_;
    const Flow& flow_;
    const Unit& unit_;
    size_t instance_;
    Die die_;
    std::set<Flow::Index> own_;
};

} // namespace

std::vector<Candidate> unmarked_candidates(const Function& function, size_t instance) {
    return UnmarkedCall(function, instance).candidates();
}

} // namespace probec
