#pragma once

#include <string>

namespace probec {

// Writes all of `text`. False if whoever was reading has had enough.
bool write_to(int fd, std::string_view text, const std::string& what);
// To standard output.
bool print(std::string_view text);
// Whether `fd` is a terminal whose user has not asked for no colour.
bool wants_colour(int fd);

} // namespace probec
