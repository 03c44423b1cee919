#pragma once

#include "compiler/patch/syntax.h"
#include "probes/elf/image.h"

namespace probec {

// The text of source files, where they can be found.
class Sources {
public:
    explicit Sources(std::vector<std::string> roots) : roots_(std::move(roots)) {}

    // The lines of the file that `image`'s DWARF calls `path`; none if it cannot be found.
    const std::vector<std::string>& lines(const Image& image, const std::string& path);
    // The same as tokens, unless the file would have to be downloaded.
    const std::vector<Token>& local_tokens(const Image& image, const std::string& path);

private:
    [[nodiscard]] std::optional<std::string> find_locally(const std::string& path) const;

    std::vector<std::string> roots_;
    std::map<std::string, std::vector<std::string>> read_;
    std::map<std::string, std::pair<std::string, std::vector<Token>>> tokenised_; // with the text
};

} // namespace probec
