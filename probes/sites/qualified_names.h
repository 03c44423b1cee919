// Matches the names of C++ and Rust functions, which have their scopes in front.
#pragma once

#include <string>

namespace probec {

// What follows the last "::".
std::string unqualified(const std::string& name);

// "Class::method" also names "ns::Class<int>::method".
bool qualified_matches(const std::string& pattern, const std::string& name);

} // namespace probec
