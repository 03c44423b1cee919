// Finds the markers that GCC has moved in front of the test that they depend on.
//
// It makes one test of `if (a) return; if (b) return;`, and then has both markers before that. So
// the second is passed whatever `a` is. It does the same with a loop's test, and drops a test whose
// outcomes do the same. A test whose outcome GCC knew leaves the same markers, but no code.
#pragma once

#include "probes/sites/function.h"

namespace probec {

enum class MergedTest : u8 {
    None,
    Possible, // it may have been known, or its code may have another line
    Likely,   // it has code that decides nothing yet, or it is open; see open_tests.h
};

// For the marker of a statement of `instance`, or of its entry. This needs the source.
MergedTest merged_test_before(const Function& function, size_t instance, Position position);

} // namespace probec
