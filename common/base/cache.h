// Keeps what took long to work out, for later runs, in ~/.cache/probec/results.
//
// An entry is found by a key that names all that it depends on; this build of probec is added to
// each. One that is damaged, or that root cannot trust, is as good as missing. There is a fixed
// number of files, so a new entry may replace another. Failing to write one is no error.
#pragma once

#include <optional>
#include <string>

namespace probec {

// $XDG_CACHE_HOME/probec, or its default.
std::string cache_directory();

std::optional<std::string> read_cache(const std::string& key);
void write_cache(const std::string& key, std::string_view value);

// Text that changes whenever the file does. Empty if there is no such file.
std::string file_signature(const std::string& path);

} // namespace probec
