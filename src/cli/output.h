#pragma once

#include <string>

namespace probec {

// Writes all of `text` to standard output. False if whoever was reading has had enough.
bool print(std::string_view text);
// Whether `fd` is a terminal whose user has not asked for no colour.
bool wants_colour(int fd);

} // namespace probec
