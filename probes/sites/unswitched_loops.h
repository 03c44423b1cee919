// When GCC moves a test out of a loop, the markers before that test can go with it. They are then
// passed once for all the turns. This needs the source.
#pragma once

#include "probes/sites/function_source.h"

namespace probec {

// Each gives the address of a store that can run again without any of `markers` between.
// For markers that every call of an inlined `instance` should pass:
std::optional<u64> unmarked_turn_of_call(const Function& function, size_t instance,
                                         const std::set<Flow::Index>& markers);
// For those of a statement:
std::optional<u64> unmarked_turn_of_statement(const Function& function, size_t instance,
                                              const SourceStatement& statement,
                                              const std::set<Flow::Index>& markers);

// The same for a loop that has no turns left, because GCC has worked out what it leaves behind.
// The address is that of the statement's only marker.
std::optional<u64> marker_of_removed_loop(const Function& function, size_t instance,
                                          const FunctionSource& source,
                                          const SourceStatement& statement,
                                          const std::set<Flow::Index>& markers);
// For markers that each call of `instance` passes. The loop may be around that call, or around an
// outer one that always makes it.
std::optional<u64> entry_of_removed_loop(const Function& function, size_t instance,
                                         const std::set<Flow::Index>& markers);

} // namespace probec
