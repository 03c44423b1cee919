#pragma once

#include <string>

namespace probec {

// Whoever was reading has had enough, as `head` does.
struct OutputClosed {};

// Writes all of `text` to standard output.
void print(std::string_view text);
// Whether `fd` is a terminal whose user has not asked for no colour.
bool wants_colour(int fd);

} // namespace probec
