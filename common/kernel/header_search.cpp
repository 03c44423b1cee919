#include "common/kernel/header_search.h"

#include "common/base/file.h"
#include "common/base/report.h"
#include "common/base/text.h"

#include <algorithm>

namespace probec {
namespace {

// Whether a name that follows `before` is being defined. An inline function's name may begin a
// line.
bool is_being_defined(std::string_view before, bool has_parameters) {
    const size_t line_at = before.rfind('\n') + 1;
    if (const std::string_view line = trim(before.substr(line_at)); line.starts_with('#'))
        return trim(line.substr(1)) == "define";
    const std::string_view head = before.substr(
        line_at == before.size() && line_at > 1 ? before.rfind('\n', line_at - 2) + 1 : line_at);
    return has_parameters && head.starts_with("static") && head.find("inline") != npos &&
           head.find('{') == npos;
}

void add_definitions(const std::string& header, std::string_view text, std::string_view name,
                     std::vector<Definition>& found) {
    const bool is_prefix = name.ends_with('*');
    name.remove_suffix(is_prefix ? 1 : 0);
    for (size_t at = text.find(name, 1); at != npos; at = text.find(name, at + 1)) {
        const std::string_view line = text.substr(at, text.find('\n', at) - at);
        const std::string_view word(line.begin(), std::ranges::find_if_not(line, is_word));
        const std::string_view rest = line.substr(word.size());
        if (!is_word(text[at - 1]) && (is_prefix || word == name) &&
            is_being_defined(text.substr(0, at), rest.starts_with('(')))
            found.push_back({std::string(word), header,
                             rest.starts_with('(')
                                 ? ""
                                 : std::string(trim(rest.substr(
                                       0, std::min(rest.find("/*"), rest.find("//")))))});
    }
}

} // namespace

std::vector<std::pair<std::string, std::string>> HeaderSearch::read_all() const {
    const Progress progress("reading the kernel's headers");
    std::vector<std::pair<std::string, std::string>> texts;
    for (const std::string& directory : directories_)
        for (const std::string& folder : list_directory(directory))
            if (folder != "uapi" && folder != "generated" && folder != "config" &&
                folder != "dt-bindings" && folder != "trace")
                for (const std::string& path : list_tree(directory + '/' + folder))
                    if (path.ends_with(".h"))
                        texts.emplace_back(path.substr(directory.size() + 1),
                                           try_read_file(path).value_or(""));
    return texts;
}

std::vector<Definition> HeaderSearch::find(std::string_view name) {
    const auto [known, is_new] = found_.try_emplace(std::string(name));
    if (is_new)
        for (const auto& [header, text] : *texts_)
            add_definitions(header, text, name, known->second);
    return known->second;
}

std::vector<Definition> HeaderSearch::find_in(const std::string& header,
                                              std::string_view name) const {
    std::vector<Definition> found;
    for (const std::string& directory : directories_)
        add_definitions(header, try_read_file(directory + '/' + header).value_or(""), name, found);
    return found;
}

} // namespace probec
