#include "compiler/patch/added_code.h"

#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr const char* rebuild_note =
    "probec can only add statements that observe; for this change, rebuild";

// The first use of the variable `name`, or null.
const Token* first_use(Tokens tokens, std::string_view name) {
    for (const Token& token : tokens)
        if (token == name &&
            (&token == tokens.data() ||
             std::ranges::count(words("-> . struct union enum goto"), (&token)[-1].text) == 0))
            return &token;
    return nullptr;
}

void check_jumps(const std::string& path, const Statement& added, bool in_loop) {
    const Token& first = added.tokens[0];
    if (first == "return" || first == "goto" ||
        (!in_loop && (is_jump(first) || added.kind == Statement::Kind::Label)) ||
        first.text.starts_with("BUG") || first == "panic")
        fail_at_token(path, first,
                      fmt::format("the added '{}' changes where the code goes", first.text),
                      rebuild_note);
    for (const Statement& child : added.children)
        if (!child.tokens.empty())
            check_jumps(path, child, in_loop || added.kind == Statement::Kind::Loop);
}

// Whether the addition gives the variable a value before it reads it.
bool sets_first(const Addition& addition, std::string_view name) {
    for (const Statement* statement : addition.statements)
        if (const Token* use = first_use(statement->tokens, name)) {
            const Token* call = use;
            while (call != statement->tokens.data() &&
                   (call[-1] == "," || is_identifier(call[-1].text)))
                call--;
            const bool is_cursor =
                call - statement->tokens.data() >= 2 && call[-2].text.find("for_each") != npos;
            // An assignment in a branch may not run.
            return (use[1] == "=" && (use == statement->tokens.data() || use[-2] == "for")) ||
                   is_cursor;
        }
    return false;
}

bool uses_from_outside(const Addition& addition, std::string_view name) {
    for (const Statement* statement : addition.statements)
        if (first_use(statement->tokens, name) != nullptr)
            return std::ranges::count(declared_names(*statement), name) == 0;
    return false;
}

// Returns whether the declaration must move to file scope.
bool lend(const std::string& path, const Statement& declaration, std::span<Addition> later) {
    bool is_shared = false;
    for (const std::string_view name : declared_names(declaration))
        for (Addition& user : later) {
            if (!uses_from_outside(user, name))
                continue;
            if (declaration.tokens[0] == "static")
                is_shared = true;
            else if (!sets_first(user, name))
                fail_at_token(
                    path, user.statements[0]->tokens[0],
                    fmt::format(
                        "'{}' would carry a value here from the statements added on line {}", name,
                        declaration.tokens[0].line),
                    "set it here, or make it static, which all tasks then share");
            else if (std::ranges::count(user.borrowed, &declaration) == 0)
                user.borrowed.push_back(&declaration);
        }
    return is_shared;
}

} // namespace

bool mentions(Tokens tokens, std::string_view text) {
    return std::ranges::find(tokens, text, &Token::text) != tokens.end();
}

void check_added(const std::string& path, const Statement& added, bool at_file_scope,
                 std::span<const Statement> following) {
    const Token& first = added.tokens[0];
    std::vector<std::string_view> names = declared_names(added);
    if (first.is_directive()) {
        const auto [kind, subject] = directive_parts(first);
        if ((kind != "define" && kind != "include") || subject == "DEBUG" || subject == "pr_fmt" ||
            (kind == "include" && !at_file_scope))
            fail_at_token(
                path, first,
                fmt::format("the added '#{} {}' may change the code around it", kind, subject),
                "leave it out; an added pr_debug() always prints");
        names = {subject};
    } else if (at_file_scope && first != "static") {
        fail_at_token(
            path, first,
            "outside a function, a patch can add only #include, #define and what is static",
            rebuild_note);
    } else if (!at_file_scope) {
        check_jumps(path, added, false);
    }
    for (const std::string_view name : names)
        for (const Statement& old : following)
            if (const Token* use = first_use(old.tokens, name);
                use != nullptr && (!at_file_scope || first.is_directive()))
                fail_at_token(
                    path, first,
                    fmt::format("the added '{}' would hide the one that the code below it uses",
                                name),
                    "give it another name");
}

std::vector<Addition> with_declarations_shared(const std::string& path,
                                               std::vector<Addition> additions) {
    std::vector<Addition> made;
    for (auto addition = additions.begin(); addition != additions.end(); ++addition) {
        const auto end = std::find_if(addition, additions.end(), [&](const Addition& one) {
            return one.function != addition->function;
        });
        Addition outer;
        if (addition->function != nullptr)
            std::erase_if(addition->statements, [&](const Statement* statement) {
                const bool moves = statement->kind == Statement::Kind::Directive ||
                                   lend(path, *statement, {addition + 1, end});
                if (moves)
                    outer.statements.push_back(statement);
                return moves;
            });
        if (!outer.statements.empty())
            made.push_back(std::move(outer));
        if (addition->function == nullptr ||
            std::ranges::any_of(addition->statements, [](const Statement* one) {
                return declared_names(*one).empty() || mentions(one->tokens, "(");
            }))
            made.push_back(*addition);
    }
    return made;
}

} // namespace probec
