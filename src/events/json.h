#pragma once

#include <nlohmann/json.hpp>

namespace probec {

using Json = nlohmann::ordered_json;

// One line of ASCII, so that nothing in it can steer a terminal.
std::string json_line(const Json& object);
// Null for an empty string.
Json optional_text(std::string_view text);

} // namespace probec
