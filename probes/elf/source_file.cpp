#include "probes/elf/source_file.h"

#include "common/base/text.h"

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
