#include "probes/elf/source_file.h"

#include "common/base/text.h"
#include "probes/spec/spec.h"

#include <algorithm>

namespace probec {
namespace {

std::multimap<std::string_view, std::vector<Token>> find_macros(Tokens tokens) {
    std::multimap<std::string_view, std::vector<Token>> macros;
    for (const Token& token : tokens)
        if (token.is_directive())
            if (const std::vector<Token> parts = tokenise(token.text.substr(1));
                parts.size() > 1 && parts[0] == "define")
                macros.emplace(parts[1].text, std::vector(parts.begin() + 2, parts.end()));
    return macros;
}

// The statements of a function whose own head is not recognised are seen too.
bool may_name_function(const Token& token) {
    return is_identifier(token.text) && token != "if" && token != "for" && token != "while" &&
           token != "switch";
}

std::multimap<std::string_view, Tokens> find_functions(Tokens tokens) {
    std::multimap<std::string_view, Tokens> functions;
    for (size_t at = 0; at < tokens.size(); at++)
        if (const Tokens body = may_name_function(tokens[at]) ? body_after(tokens, at) : Tokens{};
            !body.empty()) {
            functions.emplace(tokens[at].text, body);
            // In `__attribute__((x)) f() {`, each word before brackets could be the name.
            for (size_t other = at + 1; &tokens[other] != body.data();
                 other = past_brackets(tokens, other))
                if (tokens[other + 1] == "(" && may_name_function(tokens[other]))
                    functions.emplace(tokens[other].text, body);
            at = static_cast<size_t>(&body.back() - tokens.data());
        }
    return functions;
}

} // namespace

SourceFile::SourceFile(std::string text)
    : text_(std::move(text)), tokens_(tokenise(text_)),
      macros_([this] { return find_macros(tokens_); }),
      functions_([this] { return find_functions(tokens_); }) {}

SourceFile::Calls SourceFile::find_calls() const {
    Calls calls;
    const auto add = [&](const auto& definitions) {
        for (const auto& [caller, text] : definitions)
            for (size_t at = 0; at < text.size(); at++)
                if (may_be_call(text, at))
                    calls.emplace_back(text[at].text, caller);
    };
    add(functions());
    add(macros());
    std::ranges::sort(calls);
    calls.erase(std::ranges::unique(calls).begin(), calls.end());
    return calls;
}

std::vector<std::string_view> SourceFile::callers_of(std::string_view name) const {
    std::vector<std::string_view> callers;
    for (const auto& call : std::ranges::equal_range(*calls_, name, {}, &Calls::value_type::first))
        callers.push_back(call.second);
    return callers;
}

size_t past_brackets(Tokens tokens, size_t at) {
    for (int depth = 0; at < tokens.size(); at++) {
        depth += nesting_of(tokens[at]);
        if (depth <= 0)
            return at + 1;
    }
    return 0;
}

std::optional<std::vector<Tokens>> arguments_at(Tokens text, size_t open) {
    std::vector<Tokens> arguments;
    int depth = 0;
    for (size_t begin = open + 1, at = open; at < text.size() && text[open] == "("; at++) {
        depth += nesting_of(text[at]);
        if (depth == 0 || (depth == 1 && text[at] == ",")) {
            arguments.push_back(text.subspan(begin, at - begin));
            begin = at + 1;
        }
        if (depth == 0)
            return arguments;
    }
    return std::nullopt;
}

Tokens use_at(const Token& start, Tokens text) {
    const Tokens rest(&start, text.data() + text.size());
    size_t end = 1;
    while (end < rest.size() && rest[end] == "(" && past_brackets(rest, end) != 0)
        end = past_brackets(rest, end);
    return rest.first(end);
}

bool may_be_call(Tokens text, size_t at) {
    return is_identifier(text[at].text) &&
           (at == 0 || (text[at - 1] != "." && text[at - 1] != "->")) &&
           (at + 1 == text.size() || text[at + 1] == "(" || is_in_capitals(text[at].text));
}

Tokens body_after(Tokens tokens, size_t name) {
    if (name + 1 >= tokens.size() || tokens[name + 1] != "(")
        return {};
    // Annotations such as __releases(lock) may come before the body.
    size_t at = name;
    while (at < tokens.size() && tokens[at] != "{") {
        if (tokens[at] == ";" || tokens[at] == "=" || tokens[at].is_directive() ||
            past_brackets(tokens, at) == 0)
            return {};
        at = past_brackets(tokens, at);
    }
    const size_t end = past_brackets(tokens, at);
    return end != 0 ? tokens.subspan(at, end - at) : Tokens{};
}

} // namespace probec
