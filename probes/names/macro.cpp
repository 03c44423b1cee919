#include "probes/names/macro.h"

#include "common/base/text.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

constexpr size_t most_expansions = 16;
constexpr size_t most_expanded_tokens = 50'000;
constexpr int deepest_argument = 64;

// In a macro's body, # and ## are operators.
std::vector<Token> body_tokens(std::string_view text) {
    std::vector<Token> all;
    for (bool goes_on = true; std::exchange(goes_on, false);)
        for (const Token& token : tokenise(text)) {
            goes_on = token.is_directive();
            all.push_back({token.text.substr(0, !goes_on                       ? npos
                                                : token.text.starts_with("##") ? 2
                                                                               : 1)});
            if (goes_on) {
                text.remove_prefix(static_cast<size_t>(token.text.data() - text.data()) +
                                   all.back().text.size());
                break;
            }
        }
    return all;
}

// Counts through the combinations of meanings, of those names that an expansion comes to.
class Choices {
public:
    const Macro* choose(std::string_view name, const Meanings& meanings) {
        if (meanings.size() == 1)
            return meanings[0];
        const auto known = std::ranges::find(made_, name, &Choice::name);
        return meanings[known != made_.end()
                            ? known->index
                            : made_.emplace_back(Choice{name, 0, meanings.size()}).index];
    }

    bool advance() {
        while (!made_.empty() && ++made_.back().index == made_.back().count)
            made_.pop_back();
        return !made_.empty();
    }

private:
    struct Choice {
        std::string_view name;
        size_t index = 0;
        size_t count = 0;
    };
    std::vector<Choice> made_;
};

class Expander {
public:
    Expander(const MacroScope& scope, Choices& choices) : scope_(scope), choices_(choices) {}

    std::optional<Expansion> expand(Tokens text) {
        Items items;
        for (const Token& token : text)
            items.push_back({token.text});
        Expansion tokens;
        for (const Item& item : rescan(items, 0))
            tokens.push_back({item.text});
        return has_failed_ ? std::nullopt : std::optional(std::move(tokens));
    }

private:
    struct Item {
        std::string_view text; // empty for the end of the innermost macro's replacement
        bool is_final = false; // it came up within its own macro, so it is never expanded
    };
    using Items = std::vector<Item>;

    Items rescan(const Items& input, int depth) {
        Items pending(input.rbegin(), input.rend());
        Items output;
        has_failed_ |= depth == deepest_argument;
        while (const auto item = next(pending)) {
            const Macro* macro = item->is_final || !is_identifier(item->text)
                                     ? nullptr
                                     : choices_.choose(item->text, scope_.meanings_of(item->text));
            if (macro == nullptr || (macro->parameters && !opens_brackets(pending))) {
                output.push_back(*item);
                continue;
            }
            const Items replaced = replacement(
                *macro, macro->parameters ? arguments(pending, *macro) : std::vector<Items>{},
                depth);
            open_.push_back(item->text);
            pending.emplace_back();
            pending.insert(pending.end(), replaced.rbegin(), replaced.rend());
        }
        return output;
    }

    std::optional<Item> next(Items& pending) {
        for (; !pending.empty() && pending.back().text.empty(); pending.pop_back())
            open_.pop_back();
        has_failed_ |= ++tokens_ > most_expanded_tokens;
        if (pending.empty() || has_failed_)
            return std::nullopt;
        Item item = pending.back();
        pending.pop_back();
        item.is_final |= std::ranges::count(open_, item.text) != 0;
        has_failed_ |= item.text[0] == '#' || item.text == "__VA_OPT__";
        return item;
    }

    static bool opens_brackets(const Items& pending) {
        const auto first = std::find_if(pending.rbegin(), pending.rend(),
                                        [](const Item& item) { return !item.text.empty(); });
        return first != pending.rend() && first->text == "(";
    }

    // One for each parameter.
    std::vector<Items> arguments(Items& pending, const Macro& macro) {
        const size_t count = macro.parameters ? macro.parameters->size() : 0;
        std::vector<Items> all(1);
        next(pending);
        int depth = 1;
        while (const auto item = next(pending)) {
            depth += item->text == "(" ? 1 : item->text == ")" ? -1 : 0;
            if (depth == 0)
                break;
            if (depth == 1 && item->text == "," && (!macro.is_variadic || all.size() < count))
                all.emplace_back();
            else
                all.back().push_back(*item);
        }
        has_failed_ |= depth != 0 || all.size() > std::max<size_t>(count, 1) ||
                       all.size() + (macro.is_variadic ? 1 : 0) < count;
        all.resize(count);
        return all;
    }

    Items replacement(const Macro& macro, const std::vector<Items>& arguments, int depth) {
        const Tokens body = macro.body;
        std::vector<std::optional<Items>> expanded(arguments.size());
        Items made;
        bool is_left_empty = false;
        for (size_t at = 0; at < body.size() && !has_failed_; at++) {
            const bool is_pasted = at != 0 && body[at - 1] == "##";
            if (body[at] == "##")
                continue;
            const size_t index = parameter_index(macro, body[at].text);
            Items part{{body[at].text}};
            if (body[at] == "#") {
                part = {{"\"\""}}; // no use is made of a string's text
                at++;
            } else if (index < arguments.size()) {
                const bool is_raw = is_pasted || (at + 1 < body.size() && body[at + 1] == "##");
                if (!is_raw && !expanded[index])
                    expanded[index] = rescan(arguments[index], depth + 1);
                part = is_raw ? arguments[index] : expanded[index].value_or(Items{});
            }
            const bool joins = is_pasted && !is_left_empty && !made.empty();
            is_left_empty = part.empty() && !joins;
            if (joins)
                paste(made, part, macro.is_variadic && index + 1 == arguments.size());
            made.insert(made.end(), part.begin(), part.end());
            has_failed_ |= made.size() > most_expanded_tokens;
        }
        return made;
    }

    static size_t parameter_index(const Macro& macro, std::string_view name) {
        return !macro.parameters ? npos
                                 : static_cast<size_t>(std::ranges::find(*macro.parameters, name) -
                                                       macro.parameters->begin());
    }

    // In GNU C, `, ## __VA_ARGS__` drops the comma if no argument follows.
    void paste(Items& left, Items& right, bool is_variadic) {
        if (is_variadic && left.back().text == ",") {
            left.resize(left.size() - (right.empty() ? 1 : 0));
        } else if (!right.empty()) {
            right[0] = {
                *scope_.pasted.insert(std::string(left.back().text).append(right[0].text)).first};
            left.pop_back();
        }
    }

    const MacroScope& scope_;
    Choices& choices_;
    std::vector<std::string_view> open_; // the macros whose replacements are being read
    size_t tokens_ = 0;
    bool has_failed_ = false;
};

} // namespace

Macro parse_macro(std::string_view text) {
    Macro macro{.body = body_tokens(text)};
    if (!text.starts_with('('))
        return macro;
    auto& parameters = macro.parameters.emplace();
    const auto end = std::ranges::find(macro.body, ")", &Token::text);
    for (auto token = macro.body.begin() + 1; token < end; ++token)
        if (is_identifier(token->text))
            parameters.push_back(token->text);
        else if (*token == "." && !std::exchange(macro.is_variadic, true) &&
                 !is_identifier(token[-1].text))
            parameters.emplace_back("__VA_ARGS__");
    macro.body.erase(macro.body.begin(), end + (end != macro.body.end() ? 1 : 0));
    return macro;
}

std::vector<Expansion> expansions_of(Tokens text, const MacroScope& scope) {
    std::vector<Expansion> all;
    Choices choices;
    for (size_t tried = 0; tried == 0 || choices.advance(); tried++) {
        auto one = Expander(scope, choices).expand(text);
        if (!one || tried == most_expansions)
            return {};
        if (std::ranges::count(all, *one) == 0)
            all.push_back(std::move(*one));
    }
    return all;
}

} // namespace probec
