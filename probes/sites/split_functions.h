// GCC may move the rest of a function, after a quick test, into a .part that the first half calls.
// The part can be inlined again, and is then described as a second call of the function.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// Such a call is located at the function's own declaration.
bool looks_like_inlined_part(const Function& function, size_t instance);
// The same, if it is also directly within the first half.
bool is_inlined_part(const Function& function, size_t instance);
// The first half for such a part, and otherwise the instance itself.
size_t whole_call(const Function& function, size_t instance);

// Whether a part begins in the middle of this inlined call, which began in the first half.
bool is_resumed_by_part(const Function& function, size_t instance);

// Whether the instance is an inlined part, or is within one. GCC's entry values there are of the
// first half's call, which may have changed a parameter since, or of another function.
bool is_in_inlined_part(const Function& function, size_t instance);

// Whether some of the instance's function is in a part, or this is that part.
bool is_split(const Function& function, size_t instance);

// Whether the instruction's block goes on to call the instance's part, or to jump to it.
bool leads_to_part(const Function& function, size_t instance, Flow::Index at);

// Whether a marker in `instance` only leads to the part, which begins with the same line. Newer
// releases of GCC leave the marker of the part's first statement in both halves.
bool is_repeated_by_part(const Function& function, size_t instance, const Row& marker);

} // namespace probec
