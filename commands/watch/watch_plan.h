// Finds the functions that take a pointer to a struct, and makes probes of them.
#pragma once

#include "commands/inspect/options.h"
#include "commands/planning/script.h"

namespace probec {

// How many parameters of the watched type are followed in each function.
constexpr size_t watched_parameters = 2;
constexpr const char* freed_argument = "ptr";

// Hidden arguments of the probe on store instructions.
constexpr const char* stored_address_argument = "(address)";
constexpr const char* stored_size_argument = "(size)";

Argument hidden_word(std::string name, Expr value, bool on_entry);
// The name of the hidden argument that holds the address of `field`.
std::string address_argument(const std::string& field);
std::string object_argument(size_t parameter);
std::string field_argument(size_t parameter, const std::string& field);
// "struct sock", whether the user wrote "sock" or "struct sock".
std::string watched_type(const WatchOptions& options);

// A section for each glob.
Script read_watch(const WatchOptions& options, const ResolverOptions& target);

Plan plan_watch(const WatchOptions& options, const Script& script, Resolver& resolver);

} // namespace probec
