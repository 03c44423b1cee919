// The man page and the shells' completions, both made from the command line's own definition.
#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace probec {

std::string man_page(const CLI::App& app);

// Completions for the last word of `typed`, which may be empty. With none, the shell offers files.
std::vector<std::string> completions(const CLI::App& app, const std::vector<std::string>& typed);

} // namespace probec
