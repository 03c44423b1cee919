#pragma once

#include <nlohmann/json.hpp>

namespace probec {

// Parses a section of an object. The library would convert a fraction or a huge number to any
// integer that is asked for, and copies by recursion, so text with those, or nested deeper than any
// of ours, gives null.
nlohmann::json parse_plain_json(std::string_view text);

} // namespace probec
