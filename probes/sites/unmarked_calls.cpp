#include "probes/sites/unmarked_calls.h"

#include "probes/sites/unmarked_code.h"

#include <algorithm>

namespace probec {
namespace {

class UnmarkedCall {
public:
    UnmarkedCall(const Function& function, size_t instance)
        : function_(function), flow_(function.flow()), unit_(function.unit), instance_(instance),
          die_(function.instances[instance].die) {
        for (const auto& [line, at] : function.instructions_of(instance))
            own_.insert(at);
        if (is_tracepoint_call(function, instance))
            drop_code_before_static_branch();
    }

    [[nodiscard]] std::vector<Candidate> candidates() const {
        if (own_.empty() || !flow_.complete())
            return {at_lowest_address()};
        if (!function_.is_optimised())
            return {unoptimised()};
        const UnmarkedCode code(function_, instance_, own_);
        const bool is_sure = code.is_proved();
        std::vector<Candidate> all;
        for (const UnmarkedCode::Entry& entry : code.entries()) {
            Candidate& candidate = all.emplace_back(
                call_candidate(function_, instance_, {flow_.instructions()[entry.at].address}));
            candidate.only_from = entry.only_from;
            if (!is_sure)
                candidate.doubt = Reason::NoMarkers;
        }
        return all;
    }

private:
    // A tracepoint's call begins there. What comes earlier was moved, or only inherits a line.
    void drop_code_before_static_branch() {
        std::vector<Flow::Index> branches;
        std::ranges::copy_if(own_, std::back_inserter(branches), [&](Flow::Index at) {
            return flow_.instructions()[at].kind == Instruction::Kind::StaticBranch;
        });
        if (branches.empty())
            return;
        const std::vector<bool> is_earlier = flow_.reachable_without(branches);
        std::erase_if(own_, [&](Flow::Index at) {
            return is_earlier[at] && std::ranges::count(branches, at) == 0;
        });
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
