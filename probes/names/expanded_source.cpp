#include "probes/names/expanded_source.h"

#include "common/base/text.h"
#include "probes/elf/sources.h"
#include "probes/spec/spec.h"

#include <algorithm>

namespace probec {
namespace {

bool is_conditional_directive(const Token& token) {
    const std::string_view name = token.is_directive() ? directive_parts(token).first : "";
    return name.starts_with("if") || name.starts_with("el") || name == "endif";
}

Token token_or_end(Tokens text, size_t at) {
    return at < text.size() ? text[at] : Token{";"};
}

// Calls `holds` with the indexes before and after each use of the variable, with its brackets.
bool any_use(Tokens text, std::string_view name, const std::function<bool(size_t, size_t)>& holds) {
    for (size_t at = 0; at < text.size(); at++) {
        size_t before = at - 1;
        size_t after = at + 1;
        if (text[at] != name || token_or_end(text, before) == "->" ||
            token_or_end(text, before) == ".")
            continue;
        for (; token_or_end(text, before) == "(" && token_or_end(text, after) == ")"; before--)
            after++;
        if (token_or_end(text, after) != "->" && token_or_end(text, after) != "[" &&
            holds(before, after))
            return true;
    }
    return false;
}

// The indexes around a use of a variable, widened to the member of it that is used.
std::pair<size_t, size_t> around_member(Tokens text, size_t before, size_t after) {
    for (;;)
        if (token_or_end(text, after) == ".")
            after += 2;
        else if (token_or_end(text, before) == "(" && token_or_end(text, after) == ")")
            before--, after++;
        else
            return {before, after};
}

bool is_assigned(Tokens text, size_t before, size_t after) {
    bool is_output = false;
    for (size_t at = before; token_or_end(text, at).text[0] == '"'; at--)
        is_output |= text[at].text.find_first_of("=+") != npos;
    return is_output || is_assignment(token_or_end(text, after)) ||
           is_step(token_or_end(text, before));
}

bool holds_array(const Type& type) {
    return type.kind == Type::Kind::Array || type.only_declared ||
           (type.is_record() && std::ranges::any_of(*type.members, [](const Member& member) {
                return holds_array(*member.type);
            }));
}

// Empty unless `text` defines the function.
Tokens body_of(std::string_view name, Tokens text) {
    for (size_t at = 0; at < text.size(); at = std::max(past_brackets(text, at), at + 1))
        if (const Tokens body = text[at] == name ? body_after(text, at) : Tokens{}; !body.empty())
            return body;
    return {};
}

} // namespace

std::vector<Expansion> ExpandedSource::expansions_of(Tokens text) const {
    const auto line = macros_.at(function_, subprogram_, text[0].line);
    if (!line)
        return {};
    const auto meanings_of = [&](std::string_view name) {
        return is_one_of(name, {"container_of", "inline"}) && !function_.image.is_program()
                   ? Meanings{nullptr}
                   : line->scope.meanings_of(name);
    };
    return probec::expansions_of(text, {meanings_of, line->scope.pasted});
}

const std::vector<Expansion>& ExpandedSource::bodies_from_macro() const {
    const auto [known, is_new] = function_.macro_bodies.try_emplace(origin_of(subprogram_).addr);
    if (is_new)
        known->second = find_bodies_from_macro();
    return known->second;
}

// Such a function is declared where the macro is used.
std::vector<Expansion> ExpandedSource::find_bodies_from_macro() const {
    Sources* sources = function_.image.sources;
    if (sources == nullptr || !function_.unit.is_c ||
        !sources->find_locally(function_.unit.declaring_file(subprogram_)))
        return {};
    const u64 line = function_.unit.declaration_of(subprogram_).line;
    const auto macros = macros_.at(function_, subprogram_, line);
    if (!macros)
        return {};
    const std::vector<Token> tokens = tokenise(macros->text);
    const auto first = std::ranges::lower_bound(tokens, line, {}, &Token::line);
    const Tokens use =
        first != tokens.end() && first->line == line ? use_at(*first, tokens) : Tokens{};
    if (use.size() < 2 || std::ranges::any_of(use, &Token::is_directive))
        return {};
    std::vector<Expansion> bodies;
    // An expansion without the function is not the one that was compiled.
    for (const Expansion& text : expansions_of(use))
        if (const Tokens body = body_of(name_of(subprogram_), text); !body.empty())
            bodies.emplace_back(body.begin(), body.end());
    return bodies;
}

bool ExpandedSource::sees_all_macros(u64 line) const {
    const auto macros = macros_.at(function_, subprogram_, line);
    return macros && macros->is_complete;
}

bool ExpandedSource::may_change_variable(Tokens text, std::string_view name) const {
    const auto may_hold_array = [&] {
        std::vector<Die> all = variables_in(origin_of(subprogram_));
        std::erase_if(all, [&](Die one) { return name != name_of(one); });
        return all.size() != 1 || holds_array(*function_.image.types().type_of(all[0]));
    };
    return may_change(text, name) && may_change(text, name, may_hold_array());
}

bool ExpandedSource::may_assign(std::string_view name) const {
    if (const auto source = FunctionSource::of(function_, subprogram_))
        return may_assign(name, source->body());
    return bodies_from_macro().empty() ||
           !sees_all_macros(function_.unit.declaration_of(subprogram_).line) ||
           std::ranges::any_of(bodies_from_macro(), [&](const Expansion& body) {
               return may_change_variable(body, name);
           });
}

bool ExpandedSource::may_assign(std::string_view name, Tokens text) const {
    const auto source = FunctionSource::of(function_, subprogram_);
    return !source || source->takes_address(name, source->body()) || may_assign_by_name(name, text);
}

bool ExpandedSource::may_assign_by_name(std::string_view name, Tokens text) const {
    const auto source = FunctionSource::of(function_, subprogram_);
    if (!source || source->takes_address(name, text))
        return true;
    if (!source->may_assign_by_name(name, text.front().line, text.back().line))
        return false;
    if (may_change_variable(text, name) || !sees_all_macros(text[0].line))
        return true;
    std::vector<Token> all_branches;
    std::ranges::remove_copy_if(text, std::back_inserter(all_branches), is_conditional_directive);
    if (all_branches.empty())
        return false;
    const std::vector<Expansion> all = expansions_of(all_branches);
    if (all.empty())
        return may_name(name, all_branches);
    return std::ranges::any_of(
        all, [&](const Expansion& one) { return may_change_variable(one, name); });
}

// By any definition of the macros that it may come to, apart from those whose names are pasted.
bool ExpandedSource::may_name(std::string_view name, Tokens text) const {
    const auto line = macros_.at(function_, subprogram_, text[0].line);
    std::set<std::string_view> seen;
    std::vector<std::string_view> pending;
    const auto add = [&](Tokens part, std::span<const std::string_view> parameters) {
        for (const Token& token : part)
            if (std::ranges::count(parameters, token.text) == 0 && seen.insert(token.text).second)
                pending.push_back(token.text);
    };
    for (add(text, {}); line && !pending.empty();) {
        const std::string_view word = pending.back();
        pending.pop_back();
        for (const Macro* macro : line->scope.meanings_of(word))
            if (macro != nullptr)
                add(macro->body, macro->parameters.value_or(std::vector<std::string_view>{}));
    }
    return !line || seen.contains(name);
}

// Brackets after brackets are a call through a pointer, unless the first hold a type.
bool has_side_effects(Tokens text) {
    const auto is_called = [&](size_t at) {
        const Token own = token_or_end(text, at);
        const Token inner = token_or_end(text, at - 1);
        return own == ")" ? inner != "*" && inner != "long" && inner != "int"
                          : own == "]" || (is_identifier(own.text) && own != "sizeof");
    };
    for (size_t at = 0; at < text.size(); at++)
        if (is_assignment(text[at]) || text[at] == "{" || (text[at] == "(" && is_called(at - 1)))
            return true;
    return false;
}

bool assigns(Tokens text, std::string_view name) {
    return any_use(text, name,
                   [&](size_t before, size_t after) { return is_assigned(text, before, after); });
}

bool may_change(Tokens text, std::string_view name, bool may_hold_array) {
    return any_use(text, name, [&](size_t first, size_t last) {
        const auto [before, after] = around_member(text, first, last);
        const Token operand = token_or_end(text, before - 1);
        return (may_hold_array && token_or_end(text, last) == ".") ||
               is_assigned(text, before, after) ||
               (token_or_end(text, before) == "&" &&
                (!is_word(operand.text[0]) || operand == "return"));
    });
}

} // namespace probec
