#pragma once

#include "loader/script_object.h"
#include "output/event.h"

namespace probec {

// A sort key: numbers first, in numeric order, then everything else by its text.
using Rank = std::tuple<bool, bool, u64, std::string>;
Rank rank_of(const Value& key);

// Summaries of a script's global variables and maps, decoded with its BTF.
std::vector<Summary> summarise_script(const ScriptObject& script);
// What --count and --hist have gathered in `tallies`.
std::vector<Summary> summarise_tallies(const Plan& plan, const Map& tallies);

// A bucket is the number of bits in a value's magnitude, with its sign. Buckets between the first
// and the last get a row even if they are empty.
std::vector<Summary::Row> histogram_rows(const std::map<i64, u64>& buckets);

} // namespace probec
