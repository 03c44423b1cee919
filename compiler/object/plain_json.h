#pragma once

#include <nlohmann/json.hpp>

namespace probec {

// Parses an object's JSON section. Returns null for invalid JSON, floating-point numbers or deep
// nesting: nlohmann::json would silently convert floats to integers, and it copies recursively.
nlohmann::json parse_plain_json(std::string_view text);

} // namespace probec
