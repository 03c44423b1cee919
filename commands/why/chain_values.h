#pragma once

#include "output/value.h"
#include "probes/paths/explainer.h"

namespace probec {

// The details of a Failure event; docs/why.md lists them. `hits` is as in Failure.
Value::Members explanation_values(const Explanation& explanation,
                                  const std::vector<Value::Members>& hits);

} // namespace probec
