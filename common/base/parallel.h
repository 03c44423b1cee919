#pragma once

#include <cstddef>
#include <functional>

namespace probec {

// Calls `work` with each number below `count`, on as many threads as pay. It must not throw.
void in_parallel(size_t count, const std::function<void(size_t)>& work);

} // namespace probec
