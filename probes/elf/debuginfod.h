#pragma once

#include <optional>
#include <string>

namespace probec {

// Both return a path in debuginfod's cache. Neither does anything unless DEBUGINFOD_URLS is set.
std::optional<std::string> download_debug_file(const std::string& build_id,
                                               const std::string& what);
std::optional<std::string> download_source(const std::string& build_id, const std::string& path);

} // namespace probec
