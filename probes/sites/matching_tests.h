// Proves that an instruction of Clang's runs as often as a place in the source, by the tests that
// lead to both.
//
// The branches that decide whether the instruction runs must be the code of just those tests that
// decide whether the place is reached. The same must hold for each of those branches, up to the
// function's entry. An instruction or a test that was hoisted, sunk or copied for some path depends
// on other branches, so it fails this.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

// `place` is in the source of `instance`. This does not show that the loops around it still have
// all their turns.
bool has_matching_tests(const Function& function, Flow::Index at, size_t instance,
                        const Token& place);

} // namespace probec
