#include "probes/locations/assignments.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int deepest_macro = 6;

// What an expression does to the variable that is one of its tokens.
enum class Change : u8 { None, Assigned, Updated };

Change change_at(Tokens text, size_t at) {
    // A macro puts its parameters in brackets.
    size_t brackets = 0;
    const auto word = [&](size_t index) {
        return index < text.size() ? text[index].text : std::string_view(";");
    };
    while (word(at - brackets - 1) == "(" && word(at + brackets + 1) == ")" &&
           !is_identifier(word(at - brackets - 2)))
        brackets++;
    const std::string_view before = word(at - brackets - 1);
    const std::string_view after = word(at + brackets + 1);
    if (before == "->" || before == "." || after == "->" || after == "." || after == "[")
        return Change::None;
    if (before == "++" || before == "--" || after == "++" || after == "--")
        return Change::Updated;
    const bool is_declared = is_identifier(word(at - 2)) || word(at - 2) == ",";
    if (!after.ends_with('=') || after == "==" || after == "!=" || after == "<=" || after == ">=" ||
        (before == "*" && !is_declared))
        return Change::None;
    return after == "=" ? Change::Assigned : Change::Updated;
}

// The same for a token that is by itself an argument of one of the file's macros.
Change change_by_macro(const SourceFile& file, Tokens text, size_t at, int depth) {
    if (at < 2 || at + 1 == text.size() || depth == deepest_macro ||
        (text[at - 1] != "(" && text[at - 1] != ",") ||
        (text[at + 1] != ")" && text[at + 1] != ","))
        return Change::None;
    size_t open = at;
    size_t number = 0;
    for (int nesting = 0; nesting <= 0 && open > 1;) {
        nesting += nesting_of(text[--open]);
        number += nesting == 0 && text[open] == ",";
    }
    const auto macro = file.macros().find(text[open - 1].text);
    const Tokens definition = macro != file.macros().end() ? Tokens(macro->second) : Tokens{};
    const size_t end =
        !definition.empty() && definition[0] == "(" ? past_brackets(definition, 0) : 0;
    const size_t parameter = (2 * number) + 1;
    const Tokens body = definition.subspan(end);
    if (parameter >= end || std::ranges::any_of(body, [](const Token& token) {
            return is_conditional(token) || token == "if";
        }))
        return Change::None;
    for (size_t i = 0; i < body.size(); i++)
        if (body[i] == definition[parameter])
            if (const Change change =
                    std::max(change_at(body, i), change_by_macro(file, body, i, depth + 1));
                change != Change::None)
                return change;
    return Change::None;
}

// `value` begins after the equals sign.
std::optional<u64> literal_in(Tokens value) {
    if (value.size() < 2 || (value[1] != ";" && value[1] != ","))
        return std::nullopt;
    if (value[0] == "true" || value[0] == "false" || value[0] == "NULL")
        return value[0] == "true";
    return parse_number(value[0].text);
}

} // namespace

Tokens clause_around(const FunctionSource& source, const Token& token) {
    if (const SourceRegion& region = source.region_of(token); !region.statement.empty())
        return source.region_of(region.statement[0]).id == region.id ? region.statement : Tokens{};
    const Token* first = &token;
    const Token* last = &token;
    const auto is_in_head = [&](const Token& one) {
        return one != ";" && one != "{" && one != "}" && source.region_of(one).statement.empty();
    };
    while (*first != "for" && *first != "while" && is_in_head(first[-1]))
        first--;
    while (last[1] != "for" && last[1] != "while" && is_in_head(last[1]))
        last++;
    return std::none_of(first, &token, is_conditional) ? Tokens(first, last + 1) : Tokens{};
}

bool is_followed(const Token& name) {
    const Token* star = &name - 1;
    while (*star == "*" && star[-1] == "*")
        star--;
    return *star == "*" && (!is_identifier(star[-1].text) || star[-1] == "else") && star[-1] != ",";
}

std::vector<Assigning> assignments_of(const FunctionSource& source, std::string_view name) {
    std::vector<Assigning> all;
    const Tokens body = source.body();
    for (size_t at = 1; at + 1 < body.size(); at++) {
        const Change change =
            body[at] == name
                ? std::max(change_at(body, at), change_by_macro(source.file(), body, at, 0))
                : Change::None;
        const Tokens clause = change != Change::None ? clause_around(source, body[at]) : Tokens{};
        if (clause.empty())
            continue;
        const bool reads_itself =
            std::find(&body[at + 1], &clause.back() + 1, name) != &clause.back() + 1;
        all.push_back({clause, change == Change::Updated || reads_itself,
                       body[at + 1] == "=" ? literal_in(body.subspan(at + 2)) : std::nullopt});
    }
    return all;
}

std::map<std::string_view, std::vector<Assigning>>
member_assignments_of(const FunctionSource& source, std::string_view name) {
    std::map<std::string_view, std::vector<Assigning>> all;
    const Tokens body = source.body();
    for (size_t at = 1; at + 4 < body.size(); at++) {
        if (body[at] != name || body[at + 1] != ".")
            continue;
        const Token as_variable[] = {body[at - 1], body[at], body[at + 3]};
        const Change change = change_at(as_variable, 1);
        if (const Tokens clause =
                change != Change::None ? clause_around(source, body[at]) : Tokens{};
            !clause.empty())
            all[body[at + 2].text].push_back(
                {clause, change == Change::Updated,
                 body[at + 3] == "=" ? literal_in(body.subspan(at + 4)) : std::nullopt});
    }
    return all;
}

} // namespace probec
