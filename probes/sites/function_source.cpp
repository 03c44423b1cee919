#include "probes/sites/function_source.h"

#include "probes/elf/sources.h"
#include "probes/sites/candidate.h"
#include "probes/sites/source_check.h"
#include "probes/sites/source_effects.h"
#include "probes/spec/spec.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int deepest_macro = 6;

// The kernel's and C's commonest macros that change no variable.
bool only_reads(std::string_view macro) {
    return matches_one_of(macro, "pr_* dev_err* dev_warn* dev_info* dev_dbg* printk BUG* *WARN* "
                                 "VM_BUG_ON* READ_ONCE min min_t max max_t container_of offsetof "
                                 "typeof ARRAY_SIZE IS_* list_entry list_first_entry* "
                                 "rcu_dereference* assert k?alloc");
}

// Whether a header's macro changes nothing that it is not given. The kernel's style asks that of
// all, and next to none that is named like a function is an exception.
bool is_hygienic(std::string_view macro, const Image& image) {
    if (!image.is_program() && !is_in_capitals(macro))
        return !macro.starts_with("for_each_fib6_");
    return only_reads(macro) ||
           matches_one_of(macro, "*printf *_ONCE *list_*entry* mem* str* __builtin_*");
}

size_t index_at(Tokens tokens, u64 line, u64 column) {
    return static_cast<size_t>(std::ranges::lower_bound(tokens, std::pair(line, column), {},
                                                        [](const Token& token) {
                                                            return std::pair(token.line,
                                                                             token.column);
                                                        }) -
                               tokens.begin());
}

SourceBody find_body(const Function& function, Die die) {
    Sources* sources = function.image.sources;
    const std::string path = function.unit.declaring_file(die);
    const SourceFile* file = sources->local_file(function.image, path);
    const Tokens tokens = file != nullptr ? file->tokens() : Tokens{};
    const LineAndColumn declared = function.unit.declaration_of(die);
    const u64 line = declared.line;
    size_t at = index_at(tokens, line, 0);
    const std::string_view name = name_of(die);
    // A macro may add a prefix, as in PUBLIC(open)(int flags).
    const auto makes_name = [&](const Token& token) {
        const Tokens rest(&token, tokens.data() + tokens.size());
        return rest.size() > 4 && rest[1] == "(" && name.ends_with(rest[2].text) &&
               rest[3] == ")" && rest[4] == "(";
    };
    const auto is_name = [&](const Token& token) {
        return token == name || makes_name(token) ||
               (name.starts_with("__do_") && token.text.find("SYSCALL_DEFINE") != npos) ||
               (name.starts_with("____") && token.text.find("BPF_CALL_") != npos);
    };
    while (at < tokens.size() && tokens[at].line == line && !is_name(tokens[at]))
        at++;
    const Tokens body =
        at < tokens.size() && tokens[at].line == line ? body_after(tokens, at) : Tokens{};
    if (body.empty())
        return {};
    const auto [fits, is_new] = function.fitting_sources.try_emplace(path);
    if (is_new)
        fits->second =
            !first_misfit(function, files_of(function, die), sources->lines(function.image, path));
    return fits->second ? SourceBody{file, declared.file_name, body} : SourceBody{};
}

} // namespace

std::optional<FunctionSource> FunctionSource::of(const Function& function, size_t instance) {
    return of(function, function.instances[instance].die, function.instances[instance].origin);
}

std::optional<FunctionSource> FunctionSource::of(const Function& function, Die subprogram) {
    return of(function, subprogram, origin_of(subprogram).addr);
}

std::optional<FunctionSource> FunctionSource::of(const Function& function, Die subprogram,
                                                 const void* origin) {
    if (function.image.sources == nullptr || !function.unit.is_c)
        return std::nullopt;
    const auto [body, is_new] = function.bodies.try_emplace(origin);
    if (is_new)
        body->second = find_body(function, subprogram);
    return body->second.tokens.empty() ? std::nullopt
                                       : std::optional(FunctionSource(function, body->second));
}

bool FunctionSource::has_marker(size_t instance, const Row& row) const {
    return row.is_statement && row.line >= function_.declaration_of(instance).line &&
           row.line <= last_line() &&
           std::ranges::count(files_of(function_, instance), row.file) != 0;
}

bool FunctionSource::is_function(std::string_view name) const {
    if (file_.macros().contains(name))
        return false;
    return file_.functions().contains(name) ||
           is_one_of(name, {"if", "while", "switch", "return", "sizeof", "likely", "unlikely"}) ||
           !function_.image.symbols().named(name).empty() || function_.has_instance_named(name);
}

// Whether the token at `at` may be a macro that uses the variable without being given it.
bool FunctionSource::may_hide(Tokens text, size_t at, std::string_view name, int depth) const {
    const std::string_view word = text[at].text;
    if (!is_identifier(word) || (at != 0 && is_one_of(text[at - 1].text, {"->", "."})))
        return false;
    auto [macro, end] = file_.macros().equal_range(word);
    if (macro == end) {
        const bool is_call = at + 1 < text.size() && text[at + 1] == "(";
        const bool is_statement = at != 0 && at + 1 < text.size() &&
                                  is_one_of(text[at - 1].text, {";", "{", "}"}) &&
                                  text[at + 1] == ";" && is_in_capitals(word);
        return (is_call || is_statement) && word != "for" && !is_function(word) &&
               !is_hygienic(word, function_.image);
    }
    for (; macro != end; ++macro)
        for (size_t i = 0; i < macro->second.size(); i++)
            if (depth == deepest_macro || macro->second[i] == name ||
                (macro->second[i] != word && may_hide(macro->second, i, name, depth + 1)))
                return true;
    return false;
}

// Whether the token is by itself in brackets that may be a macro's, as in swap(a, b).
bool FunctionSource::is_macro_argument(size_t at) const {
    if (!is_one_of(body_[at - 1].text, {"(", ","}) || !is_one_of(body_[at + 1].text, {")", ","}))
        return false;
    size_t open = at;
    for (int depth = 0; depth <= 0 && open > 1;)
        depth += nesting_of(body_[--open]);
    const std::string_view callee = body_[open - 1].text;
    return body_[open] == "(" && !is_function(callee) &&
           (file_.macros().contains(callee) || !only_reads(callee));
}

bool FunctionSource::takes_address(std::string_view name, Tokens part) const {
    return std::ranges::any_of(part, [&](const Token& token) {
        const auto at = static_cast<size_t>(&token - body_.data());
        return token == name && at > 1 && at + 1 < body_.size() && body_[at - 1] == "&" &&
               !is_one_of(body_[at + 1].text, {"->", "["}) &&
               (!is_word(body_[at - 2].text[0]) || body_[at - 2] == "return");
    });
}

bool FunctionSource::may_assign(std::string_view name, u64 first, u64 last) const {
    return takes_address(name, body_) || may_assign_by_name(name, first, last);
}

bool FunctionSource::may_assign_by_name(std::string_view name, u64 first, u64 last) const {
    for (size_t at = std::max<size_t>(index_at(body_, first, 0), 1);
         at + 1 < body_.size() && body_[at].line <= last; at++) {
        const std::string_view before = body_[at - 1].text;
        const std::string_view after = body_[at + 1].text;
        if (may_hide(body_, at, name, 0))
            return true;
        if (body_[at] != name || is_one_of(before, {"->", "."}) || is_one_of(after, {"->", "["}))
            continue;
        const bool is_dereferenced = before == "*" && !is_word(body_[at - 2].text[0]) &&
                                     body_[at - 2] != "*" && body_[at - 2] != ",";
        if (is_one_of(before, {"++", "--"}) || is_one_of(after, {"++", "--", "."}) ||
            is_macro_argument(at) ||
            (after.ends_with('=') && !is_one_of(after, {"==", "!=", "<=", ">="}) &&
             !is_dereferenced))
            return true;
    }
    return false;
}

const Token* FunctionSource::token_at(const LineAndColumn& place) const {
    const size_t at = index_at(body_, place.line, place.column);
    return place.file_name == file_name_ && at < body_.size() && body_[at].line == place.line &&
                   body_[at].column == place.column
               ? &body_[at]
               : nullptr;
}

const SourceShape& FunctionSource::shape() const {
    if (shape_.regions.empty())
        shape_ = shape_of(body_, [&](std::string_view word) { return may_jump(word, 0); });
    return shape_;
}

const SourceRegion& FunctionSource::region_of(const Token& token) const {
    return shape().regions[static_cast<size_t>(&token - body_.data())];
}

const SourceStatement* FunctionSource::first_statement_on(u64 line) const {
    const auto found = std::ranges::lower_bound(
        statements(), line, {}, [](const SourceStatement& one) { return one.tokens[0].line; });
    return found != statements().end() && found->tokens[0].line == line ? &*found : nullptr;
}

const SourceStep* FunctionSource::step_of(const SourceStatement& statement) const {
    const auto found = std::ranges::find(flow(), statement.tokens.data(),
                                         [](const SourceStep& step) { return step.text.data(); });
    return found != flow().end() ? &*found : nullptr;
}

const SourceStatement* FunctionSource::statement_with(const Token& token) const {
    const auto found = std::find_if(statements().rbegin(), statements().rend(),
                                    [&](const SourceStatement& one) { return one.holds(token); });
    return found != statements().rend() ? &*found : nullptr;
}

std::pair<Tokens, Tokens> FunctionSource::branches_of(const SourceStatement& choice) const {
    const Tokens rest = choice.tokens.subspan(past_brackets(choice.tokens, 1));
    const std::span<const SourceStatement> later(&choice + 1,
                                                 statements().data() + statements().size());
    const auto parting = std::ranges::find_if(rest, [&](const Token& token) {
        return token == "else" && std::ranges::none_of(later, [&](const SourceStatement& inner) {
                   return inner.holds(token);
               });
    });
    return {{rest.begin(), parting}, {parting, rest.end()}};
}

const Token* FunctionSource::call_of(size_t instance, bool in_any_macro) const {
    const Die call = function_.instances[instance].die;
    const Token* token = token_at(function_.unit.call_of(call));
    return token != nullptr && (in_any_macro || *token == name_of(call) || is_plain_macro(*token))
               ? token
               : nullptr;
}

const SourceStatement* FunctionSource::statement_that_calls(size_t instance) const {
    const Token* name = call_of(instance);
    const SourceStatement* statement = name != nullptr ? statement_with(*name) : nullptr;
    return statement != nullptr && region_of(*name).id == statement->region ? statement : nullptr;
}

Tokens FunctionSource::statement_at(u64 line) const {
    size_t at = index_at(body_, line, 0);
    while (at + 1 < body_.size() && is_one_of(body_[at].text, {"{", "}", "else"}))
        at++;
    if (at == body_.size() || body_[at].line != line)
        return {};
    const Tokens statement = region_of(body_[at]).statement;
    return statement.data() == &body_[at] ? statement : Tokens{};
}

bool FunctionSource::may_be_macro(const Token& token) const {
    // CONFIG_FORTIFY_SOURCE makes macros of these functions.
    if (!function_.image.is_program() && is_one_of(token.text, {"memcpy", "memmove", "memset"}))
        return !function_.image.symbols().named("__fortify_panic").empty() ||
               !function_.image.symbols().named("fortify_panic").empty();
    return is_identifier(token.text) && token != "asm" &&
           (file_.macros().contains(token.text) || is_in_capitals(token.text) ||
            has_arguments(token)) &&
           !is_function(token.text);
}

bool FunctionSource::may_be_global(const Token& token) const {
    return std::ranges::any_of(function_.unit.declarations_of(token.text),
                               [](Die one) { return tag_of(one) == DW_TAG_variable; });
}

bool FunctionSource::is_macro_loop(const SourceStatement& statement) const {
    return &statement != &statements().back() && statement.holds((&statement)[1].tokens[0]) &&
           may_be_macro(statement.tokens[0]) && !statement.is_loop();
}

bool FunctionSource::is_plain(Tokens text, int depth) const {
    for (size_t at = 0; at < text.size(); at++) {
        const std::string_view word = text[at].text;
        auto [macro, end] = file_.macros().equal_range(word);
        if (is_conditional(text[at]) || is_jump(text[at]) || depth == deepest_macro ||
            is_one_of(word, {"if", "for", "while", "switch"}) ||
            (macro == end && is_identifier(word) && at + 1 < text.size() && text[at + 1] == "(" &&
             !is_function(word) &&
             !is_one_of(word, {"READ_ONCE", "WRITE_ONCE", "IS_ERR", "__builtin_expect"})))
            return false;
        for (; macro != end; ++macro)
            if (!is_plain(macro->second, depth + 1))
                return false;
    }
    return true;
}

bool FunctionSource::is_plain_macro(const Token& token) const {
    const auto at = static_cast<size_t>(&token - body_.data());
    const size_t end = has_arguments(token) ? past_brackets(body_, at + 1) : at + 1;
    return end != 0 && (has_arguments(token) || file_.macros().contains(token.text)) &&
           is_plain(body_.subspan(at, end - at), 0);
}

bool FunctionSource::may_jump(std::string_view macro, int depth) const {
    const auto [first, end] = file_.macros().equal_range(macro);
    // A header's macro is known only by its name.
    if (first == end)
        return is_in_capitals(macro) &&
               (macro.starts_with("RETURN_") || macro == "FORWARD_IF_ERROR");
    return std::any_of(first, end, [&](const auto& definition) {
        return depth == deepest_macro ||
               std::ranges::any_of(definition.second, [&](const Token& token) {
                   return is_jump(token) || (token != macro && may_jump(token.text, depth + 1));
               });
    });
}

std::vector<Tokens> FunctionSource::arguments_of(std::string_view callee, u64 line,
                                                 u64 column) const {
    const Token* start = token_at({file_name_, line, column});
    Tokens call = start != nullptr ? use_at(*start, body_) : Tokens{};
    // A call in the argument of a macro has the place of that.
    if (!call.empty() && evaluates_each_argument(call[0].text, function_.image) &&
        std::ranges::count(call, callee, &Token::text) == 1)
        call = {std::ranges::find(call, callee, &Token::text), call.end()};
    if (call.size() < 2 || call[0] != callee || call[1] != "(")
        return {};
    return arguments_at(call, 1).value_or(std::vector<Tokens>{});
}

std::map<u64, Tokens> FunctionSource::results() const {
    std::map<u64, Tokens> all;
    for (size_t at = 1; at < body_.size(); at++)
        if (body_[at] == "return" &&
            (body_[at - 1].line != body_[at].line || body_[at - 1] == ":")) {
            const Tokens rest = body_.subspan(at + 1);
            all[body_[at].line] = {rest.begin(), std::ranges::find(rest, ";", &Token::text)};
        }
    return all;
}

} // namespace probec
