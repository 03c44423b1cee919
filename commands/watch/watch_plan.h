// Finds the functions that take a pointer to a struct, and makes probes of them.
#pragma once

#include "commands/inspect/options.h"
#include "commands/planning/script.h"

namespace probec {

// So many of a function's parameters are watched.
constexpr size_t watched_parameters = 2;
constexpr const char* freed_argument = "ptr";

// Of the probe on stores, with the task.
constexpr const char* stored_address_argument = "(address)";
constexpr const char* stored_size_argument = "(size)";

// Where the field with this argument is in memory.
std::string address_argument(const std::string& field);
std::string object_argument(size_t parameter);
std::string field_argument(size_t parameter, const std::string& field);
// "struct sock", for "sock" too.
std::string watched_type(const WatchOptions& options);

// A section for each glob.
Script read_watch(const WatchOptions& options, const ResolverOptions& target);

Plan plan_watch(const WatchOptions& options, const Script& script, Resolver& resolver);

} // namespace probec
