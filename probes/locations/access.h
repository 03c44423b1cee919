// Makes an argument of an expression, in the format that the user asked for.
#pragma once

#include "common/model/site.h"
#include "probes/locations/operand.h"

namespace probec {

struct Access {
    Argument argument;          // an unavailable one only lacks a location
    const Type* type = nullptr; // what the expression's steps lead to
    Moment moment = Moment::Any;
};

// Throws as operand_of() does.
Access access(const ArgumentSpec& expression, const AccessContext& context);

} // namespace probec
