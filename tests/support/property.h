#pragma once

#include "common/base/error.h"
#include "support/evaluate.h"

#include <gtest/gtest.h>

#include <functional>

namespace probec::testing {

// The source of a property's random choices. RapidCheck shrinks them when it fails.
class Choices {
public:
    // From 0 to `limit` - 1.
    static u64 below(u64 limit);
    // Often one at the edge of a width.
    static u64 word();
    static std::string text(std::string_view alphabet);
};

// Checks `property` on many choices, the same ones each time unless RC_PARAMS gives a seed.
void for_all(const std::function<bool()>& property);

// Random registers, and memory that is a function of the address and faults on a quarter of pages.
World random_world();

// What `action` throws.
Diagnostic failure_of(const std::function<void()>& action);

} // namespace probec::testing
