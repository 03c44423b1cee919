// Lets the marker of one statement stand in for a later call or line that has none, or no sure one.
//
// In `if (!p) return ERR_PTR(-ENOMEM);` neither the line nor the call need leave an instruction or
// a marker. But the `if` has one, and the source says what happens from there: the site is at that
// marker, its guard is `!p`, and `error` is -ENOMEM. This holds only while nothing on the way has a
// side effect, so that memory is the same at both places.
#pragma once

#include "probes/locations/source_walk.h"

namespace probec {

// A statement, and where it begins in one instance.
struct MarkedStatement {
    const Token* start = nullptr;
    std::vector<Candidate> markers;

    [[nodiscard]] bool is_sure() const;
    // Whether a test before it may have been merged with a later one, or only been known.
    [[nodiscard]] bool may_precede_test() const;
};

// Empty unless all the line's candidates in the instance are for this very statement.
MarkedStatement markers_of(const Function& function, size_t instance, const FunctionSource& source,
                           const SourceStatement& statement);

// Visits the statement itself and those that always begin before it, the best first, as far as they
// have markers or stand-ins of their own. They are few. This ends, and gives true, once `serves`
// does.
bool any_marked_statement_up_to(const Function& function, size_t instance,
                                const FunctionSource& source, const SourceStatement& statement,
                                const std::function<bool(const MarkedStatement&)>& serves);

bool has_guard(const std::vector<Candidate>& stand_ins);

// The candidate for where `walk` has arrived, which is shown as that line of that file.
Candidate stand_in_candidate(const SourceWalk& walk, std::string file, u64 line);

} // namespace probec
