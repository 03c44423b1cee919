#pragma once

#include <cstddef>
#include <functional>

namespace probec {

// Calls `work` for each index below `count`, on several threads if `count` is large enough. `work`
// must not throw.
void in_parallel(size_t count, const std::function<void(size_t)>& work);

} // namespace probec
