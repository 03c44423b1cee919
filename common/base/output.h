#pragma once

#include <functional>
#include <string>

namespace probec {

// Writes all of `text`. False if whoever was reading has had enough, or if they take nothing for a
// while and `keeps_waiting`, which is then asked again and again, says no.
bool write_to(int fd, std::string_view text, const std::string& what,
              const std::function<bool()>& keeps_waiting = {});
// Whether `fd` is a pipe that nobody reads any more.
bool has_no_reader(int fd);
// To standard output.
bool print(std::string_view text);
// Whether `fd` is a terminal whose user has not asked for no colour.
bool wants_colour(int fd);

} // namespace probec
