// What the checks of a variable's location against its assignments in the source have in common.
#pragma once

#include "probes/locations/assignments.h"
#include "probes/locations/described.h"

#include <algorithm>
#include <ranges>

namespace probec {

class AssignmentCheck {
public:
    // The marker must be a statement's.
    AssignmentCheck(const DescribedVariable& described, const FunctionSource& source,
                    std::vector<Assigning> assignments);

protected:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }
    // The assignment on the line that an instruction is from, if there is one.
    [[nodiscard]] const Assigning* assignment_at(Flow::Index at) const;
    [[nodiscard]] bool stores_to_slot(Flow::Index at) const;
    // The assignments above the site's line that have no code, and no marker on a path to the site.
    // Those that a marked one follows on every path are left out.
    [[nodiscard]] std::vector<const Assigning*> vanished_assignments() const;

    // Visits the assignments that can run before the site, each path's last first. A path ends
    // where `visit` gives false, or at an instruction for which `goes_past` does.
    void walk_back(Flow::Index from, u64 view, const auto& goes_past, const auto& visit) const {
        const auto visit_markers = [&](Flow::Index at, u64 end) {
            for (const Row& row : function_.rows_at(address_of(at)) | std::views::reverse)
                if (row.is_statement && row.view < end && std::ranges::count(files_, row.file) != 0)
                    for (const Assigning& one : assignments_)
                        if (one.has(row) && !visit(one, row, at))
                            return false;
            return true;
        };
        if (visit_markers(from, view))
            flow_.walk_back(from, [&](Flow::Index at) {
                return goes_past(at) && visit_markers(at, Position::last_view);
            });
    }

    const DescribedVariable& described_;
    const FunctionSource& source_;
    const Candidate& marker_;
    const Function& function_;
    const Flow& flow_;
    Flow::Index at_;
    const Piece& piece_;
    std::vector<Assigning> assignments_;
    const std::vector<u32>& files_;
};

} // namespace probec
