// Finds the markers of the statements and calls that the source runs as often as a given place.
#pragma once

#include "probes/sites/function_source.h"
#include "probes/sites/marker_counts.h"

namespace probec {

class WitnessMarkers {
public:
    explicit WitnessMarkers(const Function& function) : function_(function) {}

    // Those that begin before a statement of `instance`, or before its call, the nearest first.
    std::vector<Markers> before(size_t instance, const SourceStatement& statement);
    std::vector<Markers> before_call(size_t instance);

    // Those of the next few statements that cannot begin before this one has.
    Markers dominated_by(size_t instance, const SourceStatement& statement);
    // Whether only the paths that the source has lead to a statement's marker, as far as the
    // markers of its dominators show.
    bool is_in_place(const Candidate& marker, const SourceStatement& statement);
    // Such a marker may be passed as often as it should be, but has the values of one path.
    [[nodiscard]] bool precedes_copy(const Candidate& marker,
                                     const SourceStatement& statement) const;

private:
    // Whether every path passes, each time, the nearest dominator that has markers.
    bool follows_dominator(const Candidate& marker, const SourceStatement& statement);
    [[nodiscard]] bool is_entered_from_other_branch(const Candidate& marker,
                                                    const SourceStatement& statement) const;
    // Empty unless the statement is the first on its line. Some may be of an unknown instance.
    Markers markers_of(size_t instance, const FunctionSource& source,
                       const SourceStatement& statement);
    bool has_unmarked_twin(size_t instance, const FunctionSource& source,
                           const SourceStatement& choice, const SourceStatement& statement);
    void gather(size_t instance, u32 region, const Token* end, std::vector<Markers>& found);
    void gather_in_caller(size_t instance, std::vector<Markers>& found);

    const Function& function_;
};

} // namespace probec
