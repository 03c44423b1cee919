#pragma once

#include "common/model/probe.h"
#include "compiler/object/object.h"

namespace probec {

struct ParameterProblem {
    bool is_error = false;
    std::string parameter;
    Diagnostic diagnostic;
};

// Compares a handler's parameters with the arguments that its section names.
std::vector<ParameterProblem> check_signature(const Handler& handler, const Probe& probe);

} // namespace probec
