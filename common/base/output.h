#pragma once

#include <functional>
#include <string>

namespace probec {

// Writes all of `text`. Returns false on EPIPE, or if `keeps_waiting`, which is called periodically
// while the write is stalled, returns false.
bool write_to(int fd, std::string_view text, const std::string& what,
              const std::function<bool()>& keeps_waiting = {});
// Whether `fd` is a pipe whose read end has been closed.
bool has_no_reader(int fd);
// Writes to standard output. Returns false on EPIPE.
bool print(std::string_view text);
// Whether `fd` is a terminal, and neither NO_COLOR nor TERM=dumb is set.
bool wants_colour(int fd);

} // namespace probec
