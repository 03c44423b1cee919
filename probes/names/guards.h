// What the guard() and scoped_guard() of <linux/cleanup.h> keep.
//
// A guard is a local that a constructor fills in and a destructor is pointed to. It is the pointer
// that the constructor was given, or a struct that begins with that, as `lock`. GCC seldom
// describes it. Each function here checks that the macros' expansions have this shape.
#pragma once

#include "probes/names/expanded_source.h"

namespace probec {

// The body of a constructor, with its parameter in place of each `_T->lock`. Any other is
// unchanged.
Expansion with_lock_as_parameter(Expansion body);

// The constructor of a destructor's class, if the guard that it makes begins with its argument.
std::optional<Die> guard_constructor(const Function& function, Die destructor, UnitMacros& macros);

// The names of the guards that an expansion declares with this constructor.
std::vector<std::string_view> guards_in(Tokens text, Die constructor);

} // namespace probec
