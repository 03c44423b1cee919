#include "probes/sites/writing_statements.h"

#include "probes/elf/sources.h"
#include "probes/locations/assignments.h"
#include "probes/sites/source_effects.h"

#include <algorithm>

namespace probec {
namespace {

// The index of the last name in the operand that ends before `end`.
std::optional<size_t> name_before(Tokens text, size_t end) {
    for (int subscripts = 0; end-- > 0;) {
        subscripts += (text[end] == "]" ? 1 : 0) - (text[end] == "[" ? 1 : 0);
        if (subscripts == 0 && text[end] != "[" && text[end] != ")" && !is_step(text[end]))
            return is_identifier(text[end].text) ? std::optional(end) : std::nullopt;
    }
    return std::nullopt;
}

// The same for the operand that begins at `first`.
std::optional<size_t> name_from(Tokens text, size_t first) {
    while (first < text.size() && (text[first] == "(" || text[first] == "*"))
        first++;
    while (first + 2 < text.size() && (text[first + 1] == "->" || text[first + 1] == "."))
        first += 2;
    return first < text.size() && is_identifier(text[first].text) ? std::optional(first)
                                                                  : std::nullopt;
}

// A call whose stores are all dropped loses its markers too.
std::vector<Lvalue> members_set_by_vanished_call(const Function& function, size_t instance,
                                                 const FunctionSource& source, Tokens clause) {
    if (clause.size() < 4 || !source.has_arguments(clause[0]) ||
        function.instructions_of(instance).contains(clause[0].line))
        return {};
    const SourceFile* file = &source.file();
    if (const auto callee = inline_function(function.unit, clause[0].text))
        file = function.image.sources->local_file(function.image,
                                                  function.unit.declaring_file(*callee));
    // Of several definitions, a stub may be the one that was compiled.
    if (file == nullptr || file->functions().count(clause[0].text) != 1)
        return {};
    const Tokens body = file->functions().find(clause[0].text)->second;
    const auto is_condition = [](const Token& token) {
        return token == "if" || token.is_directive();
    };
    std::vector<Lvalue> all = lvalues_of({body.begin(), std::ranges::find_if(body, is_condition)});
    std::erase_if(all, [](const Lvalue& one) { return one.kind != Lvalue::Kind::Member; });
    return all;
}

} // namespace

std::vector<Lvalue> lvalues_of(Tokens clause) {
    const auto word = [&](size_t at) { return at < clause.size() ? clause[at].text : ";"; };
    std::vector<Lvalue> all;
    for (size_t at = 0; at < clause.size(); at++) {
        if (is_one_of(word(at), {"memset", "memcpy", "memmove"}) && word(at + 3) == ",")
            all.push_back({Lvalue::Kind::Object, word(at + 2)});
        if (!is_assignment(clause[at]))
            continue;
        const bool is_prefix = is_step(clause[at]) && !is_identifier(word(at - 1)) &&
                               !is_one_of(word(at - 1), {")", "]"});
        const auto name = is_prefix ? name_from(clause, at + 1) : name_before(clause, at);
        if (!name)
            continue;
        // In `int *p = q` and `*p++`, it is p that changes.
        const bool is_followed = word(*name - 1) == "*" && !is_identifier(word(*name - 2)) &&
                                 (is_prefix || !is_step(clause[at]) || word(at - 1) == ")");
        all.push_back({is_one_of(word(*name - 1), {"->", "."}) ? Lvalue::Kind::Member
                       : is_followed || word(*name + 1) == "[" ? Lvalue::Kind::Element
                                                               : Lvalue::Kind::Variable,
                       word(*name)});
        if (is_followed && all.back().kind == Lvalue::Kind::Element)
            all.push_back({Lvalue::Kind::Object, word(*name)});
    }
    return all;
}

const WritingStatement& WritingStatements::at(const InstancePlace& place) {
    const auto [known, is_new] = known_.try_emplace({place.instance, text_place(place.source)});
    WritingStatement& statement = known->second;
    const auto source = is_new ? FunctionSource::of(function_, place.instance) : std::nullopt;
    const Token* token = source ? source->token_at(place.source) : nullptr;
    if (!source || token == nullptr)
        return statement;
    statement.clause = clause_around(*source, *token);
    statement.lvalues = lvalues_of(statement.clause);
    if (statement.lvalues.empty())
        statement.lvalues =
            members_set_by_vanished_call(function_, place.instance, *source, statement.clause);
    std::erase_if(statement.lvalues, [&](const Lvalue& one) {
        return one.kind == Lvalue::Kind::Variable &&
               std::ranges::any_of(function_.variables_of(place.instance),
                                   [&](Die local) { return one.name == name_of(local); });
    });
    return statement;
}

std::optional<InstancePlace> WritingStatements::place_of(const Row& marker) const {
    const void* origin =
        function_.origin_of_line({function_.unit.lines().file_name(marker.file), marker.line});
    const auto owner = std::ranges::find(function_.instances, origin, &Instance::origin);
    if (owner == function_.instances.end())
        return std::nullopt;
    return InstancePlace{static_cast<size_t>(owner - function_.instances.begin()),
                         function_.unit.source_of(marker)};
}

} // namespace probec
