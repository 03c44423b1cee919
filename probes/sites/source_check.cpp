#include "probes/sites/source_check.h"

#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

// The text from a line and column to the end of that line. Nullopt unless a token begins there.
std::optional<std::string_view> text_at(const std::vector<std::string>& text,
                                        const LineAndColumn& source) {
    if (source.line > text.size())
        return std::nullopt;
    const std::string_view line = text[source.line - 1];
    if (source.column == 0)
        return trim(line).empty() ? std::nullopt : std::optional(line);
    const size_t at = source.column - 1;
    if (at >= line.size() || is_space(line[at]) ||
        (at > 0 && is_word(line[at]) && is_word(line[at - 1])))
        return std::nullopt;
    return line.substr(at);
}

// Whether `rest` can be where `name` is declared. A name from a macro is located at the macro,
// which has arguments or is in capitals. Some other macros declare names that begin with `_`.
bool declares(std::string_view rest, std::string_view name) {
    const auto size = static_cast<size_t>(std::ranges::find_if_not(rest, is_word) - rest.begin());
    const std::string_view word = rest.substr(0, size);
    return word == name || trim(rest.substr(size)).starts_with('(') || name.starts_with('_') ||
           (size != 0 && std::ranges::none_of(word, [](char c) { return c >= 'a' && c <= 'z'; }));
}

} // namespace

std::optional<u64> first_misfit(const Function& function, const std::vector<u32>& files,
                                const std::vector<std::string>& text) {
    const Unit& unit = function.unit;
    std::set<u64> misfits;
    // A byte-order mark shifts the first line's columns for some compilers.
    for (const Row& row : function.rows())
        if (row.line > 1 && std::ranges::count(files, row.file) != 0 &&
            !text_at(text, unit.source_of(row)))
            misfits.insert(row.line);
    const auto check_declaration = [&](Die die) {
        const LineAndColumn source = unit.declaration_of(die);
        if (source.line <= 1 || source.column == 0 || name_of(die)[0] == '\0' ||
            attribute_of(die, DW_AT_artificial) ||
            std::ranges::count(files, number_of(die, DW_AT_decl_file)) == 0)
            return;
        if (const auto rest = text_at(text, source); !rest || !declares(*rest, name_of(die)))
            misfits.insert(source.line);
    };
    for (size_t i = 0; unit.is_c && !files.empty() && i < function.instances.size(); i++)
        if (function.declaration_of(i).file_name == unit.lines().file_name(files[0]))
            for (const Die child : Children(function.instances[i].die))
                if (tag_of(child) == DW_TAG_formal_parameter || tag_of(child) == DW_TAG_variable)
                    check_declaration(child);
    return misfits.empty() ? std::nullopt : std::optional(*misfits.begin());
}

Diagnostic misfit_diagnostic(const std::string& path, const std::string& function, u64 line) {
    return diagnose(
        fmt::format("the source of {} is not the one that {} was built from: its line {} "
                    "does not fit the debug info",
                    path, function, line),
        "name the tree of this very build with --source DIR, or undo the edits");
}

} // namespace probec
