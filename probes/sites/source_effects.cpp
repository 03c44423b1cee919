#include "probes/sites/source_effects.h"

#include "probes/elf/sources.h"
#include "probes/sites/writing_statements.h"

#include <algorithm>

namespace probec {
namespace {

// A file may have several definitions, for different configs. Empty if there is none.
Tokens body_of_definition(Image& image, const Unit& unit, Die function) {
    const SourceFile* file = image.sources->local_file(image, unit.declaring_file(function));
    if (file == nullptr)
        return {};
    for (auto [one, end] = file->functions().equal_range(name_of(function)); one != end; ++one)
        if (one->second[0].line >= unit.declaration_of(function).line)
            return one->second;
    return {};
}

} // namespace

std::optional<Die> inline_function(const Unit& unit, std::string_view name) {
    for (const Die entry : unit.declarations_of(name))
        if (tag_of(entry) == DW_TAG_subprogram && has_own(entry, DW_AT_inline))
            return entry;
    return std::nullopt;
}

bool evaluates_each_argument(std::string_view name, const Image& image) {
    return matches_one_of(name, "likely unlikely __builtin_expect __builtin_bswap*") ||
           (!image.is_program() &&
            matches_one_of(name, "READ_ONCE WRITE_ONCE container_of list_entry WARN_ON BUG_ON "
                                 "WARN_ON_ONCE min max min_t max_t ?e??_to_cpu cpu_to_?e??"));
}

bool evaluates_no_argument(std::string_view name) {
    return is_one_of(name, {"sizeof", "typeof", "__typeof__", "__typeof", "__typeof_unqual__",
                            "__alignof__", "__builtin_constant_p", "BUILD_BUG_ON", "offsetof"});
}

bool SourceEffects::is_store(std::string_view variable) const {
    return std::ranges::any_of(unit_.declarations_of(variable),
                               [](Die one) { return tag_of(one) == DW_TAG_variable; });
}

SourceEffects::Effect SourceEffects::of(Tokens text, bool on_main_path) {
    if (std::ranges::any_of(lvalues_of(text), [&](const Lvalue& one) {
            return one.kind != Lvalue::Kind::Variable || is_store(one.name);
        }))
        return Effect::Acts;
    Effect effect = Effect::None;
    for (size_t at = 0; at + 1 < text.size() && effect != Effect::Acts; at++) {
        const std::string_view word = text[at].text;
        if (is_one_of(word, {"WRITE_ONCE", "asm_inline"}) ||
            (is_one_of(word, {"asm", "__asm__"}) && text[at + 1] != "("))
            return Effect::Acts;
        if (text[at + 1] != "(" || is_one_of(word, {"if", "while", "for", "switch", "return"}) ||
            evaluates_no_argument(word))
            continue;
        if (!may_be_call(text, at)) // as through a pointer
            effect = std::max(effect, is_word(word[0]) || word == "]" ? Effect::Acts : effect);
        else if (word.find("_ON") != npos || !evaluates_each_argument(word, image_))
            effect = std::max(effect, of_function(word, on_main_path));
    }
    return effect;
}

SourceEffects::Effect SourceEffects::of_body(Tokens body, bool on_main_path) try {
    if (body.empty())
        return Effect::Unknown;
    if (!on_main_path)
        return of(body, false);
    Effect effect = Effect::None;
    for (const Statement& statement : parse_statement(body).children) {
        if (statement.kind == Statement::Kind::Directive)
            return std::max(effect, Effect::Unknown);
        const Tokens always{statement.head.begin(),
                            std::ranges::find_if(statement.head, is_conditional)};
        effect = std::max(effect, of(always, true));
    }
    return effect;
} catch (const Error&) {
    return Effect::Unknown;
}

SourceEffects::Effect SourceEffects::of_function(std::string_view name, bool on_main_path) {
    const auto [known, is_new] =
        known_.try_emplace({std::string(name), on_main_path}, Effect::Unknown);
    for (const Die entry : is_new ? unit_.declarations_of(name) : std::vector<Die>{})
        if (tag_of(entry) == DW_TAG_subprogram)
            return known->second =
                       has_own(entry, DW_AT_declaration)
                           ? Effect::Acts
                           : of_body(body_of_definition(image_, unit_, entry), on_main_path);
    return known->second;
}

} // namespace probec
