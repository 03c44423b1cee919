// Finds names in the text of a kernel's headers, without a compiler. It sees the definitions under
// every #if, so a name may have several.
#pragma once

#include "common/base/lazy.h"

#include <map>
#include <string>
#include <vector>

namespace probec {

struct Definition {
    std::string name;
    std::string header; // as #include names it
    std::string body;   // of a macro without parameters, without a comment
};

class HeaderSearch {
public:
    explicit HeaderSearch(std::vector<std::string> directories)
        : directories_(std::move(directories)) {}

    [[nodiscard]] bool has_headers() const { return !directories_.empty(); }

    // The macros and inline functions called `name`. A final * matches any rest.
    std::vector<Definition> find(std::string_view name);
    [[nodiscard]] std::vector<Definition> find_in(const std::string& header,
                                                  std::string_view name) const;

private:
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> read_all() const;

    std::vector<std::string> directories_;
    Lazy<std::vector<std::pair<std::string, std::string>>> texts_{[this] { return read_all(); }};
    std::map<std::string, std::vector<Definition>, std::less<>> found_;
};

} // namespace probec
