#include "probes/locations/assignments.h"

#include <algorithm>

namespace probec {
namespace {

// Empty if the token may not be evaluated.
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

} // namespace

std::vector<Assigning> assignments_of(const FunctionSource& source, std::string_view name) {
    std::vector<Assigning> all;
    const Tokens body = source.body();
    for (size_t at = 1; at + 1 < body.size(); at++) {
        const std::string_view before = body[at - 1].text;
        const std::string_view after = body[at + 1].text;
        if (body[at] != name || before == "->" || before == "." || after == "->" || after == "." ||
            after == "[")
            continue;
        const bool steps = before == "++" || before == "--" || after == "++" || after == "--";
        const bool is_declared =
            before == "*" && (is_identifier(body[at - 2].text) || body[at - 2] == ",");
        const bool assigns = after.ends_with('=') && after != "==" && after != "!=" &&
                             after != "<=" && after != ">=" && (before != "*" || is_declared);
        const Tokens clause = steps || assigns ? clause_around(source, body[at]) : Tokens{};
        if (clause.empty())
            continue;
        const bool reads_itself =
            std::find(&body[at + 1], &clause.back() + 1, name) != &clause.back() + 1;
        all.push_back({clause, after != "=" || reads_itself});
    }
    return all;
}

} // namespace probec
