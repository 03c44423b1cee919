#include "probes/names/directives.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "probes/dwarf/line_table.h"

#include <algorithm>

namespace probec {
namespace {

constexpr std::pair<std::string_view, Directive::Kind> directive_kinds[] = {
    {"define", Directive::Kind::Define},   {"endif", Directive::Kind::EndIf},
    {"include", Directive::Kind::Include}, {"ifndef", Directive::Kind::IfNotDefined},
    {"ifdef", Directive::Kind::IfDefined}, {"else", Directive::Kind::Else},
    {"if", Directive::Kind::If},           {"undef", Directive::Kind::Undefine},
    {"elif", Directive::Kind::ElseIf},     {"include_next", Directive::Kind::Include},
    {"elifdef", Directive::Kind::ElseIf},  {"elifndef", Directive::Kind::ElseIf}};

std::string_view take_word(std::string_view& text) {
    const auto* begin =
        std::ranges::find_if_not(text, [](char c) { return is_space(c) || c == '\\'; });
    const std::string_view word(begin, std::find_if_not(begin, text.end(), is_word));
    text = {word.end(), text.end()};
    return word;
}

// False if the conditionals do not nest.
bool link_branches(std::vector<Directive>& all) {
    using enum Directive::Kind;
    std::vector<u32> open;
    for (u32 i = 0; i < all.size(); i++) {
        const Directive::Kind kind = all[i].kind;
        if (kind >= ElseIf && kind <= EndIf) {
            if (open.empty())
                return false;
            all[open.back()].next_branch = i;
            open.pop_back();
        }
        if (kind < EndIf)
            open.push_back(i);
    }
    return open.empty();
}

bool has_include_guard(const std::vector<Directive>& all) {
    return all.size() > 2 && all[0].kind == Directive::Kind::IfNotDefined &&
           all[0].next_branch == all.size() - 1 && all[1].kind == Directive::Kind::Define &&
           all[1].name == all[0].name && (all.size() > 3 || all[1].parsed().body.empty());
}

} // namespace

const Macro& Directive::parsed() const {
    if (!macro)
        macro = std::make_unique<Macro>(kind == Kind::Define ? parse_macro(rest)
                                                             : Macro{.body = tokenise(rest)});
    return *macro;
}

std::optional<Directive> DirectiveFiles::parse(const Token& token) {
    using enum Directive::Kind;
    std::string_view rest = token.text.substr(1);
    const std::string_view word = take_word(rest);
    const auto* known = std::ranges::find(directive_kinds, word,
                                          &std::pair<std::string_view, Directive::Kind>::first);
    if (known == std::end(directive_kinds))
        return std::nullopt;
    Directive made{known->second, static_cast<u32>(token.line)};
    if (made.kind == Define || made.kind == Undefine || word == "ifdef" || word == "ifndef")
        made.name = number_of(take_word(rest));
    // These become a condition and a file that are not known.
    if (word != "include_next" && word != "elifdef" && word != "elifndef")
        made.rest = rest;
    return made;
}

std::unique_ptr<DirectiveFile> DirectiveFiles::parse(std::string path, std::string text) {
    auto file = std::make_unique<DirectiveFile>(DirectiveFile{std::move(path), std::move(text)});
    file->modified = modification_time(file->path);
    std::vector<Directive>& all = file->directives;
    for (const Token& token : directives_in(file->text))
        if (auto directive = parse(token))
            all.push_back(std::move(*directive));
        else
            file->is_read_once |= directive_parts(token) ==
                                  std::pair<std::string_view, std::string_view>("pragma", "once");
    if (!link_branches(all))
        return nullptr;
    if (has_include_guard(all)) {
        file->is_read_once = true;
        file->guard = all[0].name;
        all.pop_back();
        all.erase(all.begin());
        link_branches(all);
    }
    return file;
}

const DirectiveFile* DirectiveFiles::open(const std::string& path) {
    const auto [entry, is_new] = files_.try_emplace(normal_path(path));
    if (auto text = is_new && is_file(path) ? try_read_file(path) : std::nullopt)
        entry->second = parse(path, std::move(*text));
    return entry->second.get();
}

const DirectiveFile* DirectiveFiles::find(const std::string& name,
                                          const std::vector<std::string>& directories) {
    const auto [entry, is_new] = found_.try_emplace(name);
    for (size_t i = 0; is_new && entry->second == nullptr && i < directories.size(); i++)
        entry->second = open(directories[i] + '/' + name);
    return entry->second;
}

const DirectiveFile* DirectiveFiles::from_text(const std::string& text) {
    const auto [entry, is_new] = files_.try_emplace(text);
    if (is_new)
        entry->second = parse("", text);
    return entry->second.get();
}

u32 DirectiveFiles::number_of(std::string_view name) {
    if (const auto found = numbers_.find(name); found != numbers_.end())
        return found->second;
    const auto number = static_cast<u32>(names_.size());
    numbers_.emplace(names_.emplace_back(name), number);
    return number;
}

} // namespace probec
