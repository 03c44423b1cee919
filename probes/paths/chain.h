// Turns a cause into the steps of a chain, with their lines and variables.
#pragma once

#include "probes/paths/explainer.h"

namespace probec {

struct ChainContext {
    Catalog& catalog;
    FunctionIndex& functions;
    std::vector<Site>* tests; // if not null, it gets a site on each test
    bool is_parting = false;  // the tests are not of an error
};

// Each step is sure unless its link is in doubt.
std::vector<ChainStep> chain_of(const Cause& cause, const ChainContext& context);

} // namespace probec
