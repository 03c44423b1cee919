#include "probes/sites/qualified_names.h"

#include "common/base/text.h"

#include <algorithm>
#include <array>

namespace probec {
namespace {

std::string without_template_arguments(std::string_view name) {
    std::string plain;
    int depth = 0;
    for (const char c : name) {
        depth += c == '<';
        if (depth == 0)
            plain += c;
        depth -= c == '>' && depth > 0;
    }
    return plain;
}

} // namespace

std::string unqualified(const std::string& name) {
    const size_t scope = name.rfind("::");
    return scope != npos ? name.substr(scope + 2) : name;
}

bool qualified_matches(const std::string& pattern, const std::string& name) {
    return std::ranges::any_of(std::array{name, without_template_arguments(name)},
                               [&](const std::string& form) {
                                   return glob_matches(pattern, form.c_str()) ||
                                          glob_matches("*::" + pattern, form.c_str());
                               });
}

} // namespace probec
