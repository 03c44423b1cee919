// Adds the expressions of --if, --count and the like to a spec. Their text is appended to the
// spec's, so that a diagnostic can point into it. Each value that they need becomes a hidden
// argument, unless the spec has it.
#include "common/base/text.h"
#include "common/model/errno_names.h"
#include "probes/spec/cursor.h"
#include "probes/spec/spec.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

using Root = ArgumentSpec::Root;

std::vector<ArgumentSpec> append_expressions(Spec& spec, std::string_view option,
                                             std::string_view text) {
    if (text.size() > limits::spec_bytes)
        fail(fmt::format("{} can be at most {} bytes long", option, limits::spec_bytes),
             "move the logic into a script");
    spec.text += fmt::format(" {} {}", option, text);
    return parse_expressions(spec.text, {spec.text.size() - text.size(), text.size()});
}

ArgumentSpec only_one(std::vector<ArgumentSpec> all, std::string_view option) {
    if (all.size() > 1)
        fail_at(all[1].span, fmt::format("{} takes one expression", option),
                option == "--if" ? "join conditions with && or ||"
                                 : "repeat the option, or group with --by");
    return std::move(all[0]);
}

std::string text_at(const Spec& spec, Span span) {
    return spec.text.substr(span.begin, span.size);
}

// The argument that the spec calls `name`, unless that is just the variable of that name.
const ArgumentSpec* argument_called(const Spec& spec, std::string_view name) {
    const auto found = std::ranges::find(spec.arguments, name, &ArgumentSpec::name);
    return found != spec.arguments.end() && !found->is_list() && found->root_name != name ? &*found
                                                                                          : nullptr;
}

std::string with_arguments_spelt_out(const Spec& spec, std::string_view call) {
    std::string text;
    for (Cursor cursor(call, {0, call.size()}); !cursor.done();) {
        text += cursor.take_while([](char c) { return !is_word(c); });
        const std::string_view word = cursor.word();
        const bool is_variable = !text.ends_with("->") && !text.ends_with('.') &&
                                 !text.ends_with('$') && cursor.peek() != '(' &&
                                 std::ranges::count(text, '"') % 2 == 0;
        const ArgumentSpec* named = is_variable ? argument_called(spec, word) : nullptr;
        text += named != nullptr ? '(' + text_at(spec, named->body) + ')' : std::string(word);
    }
    return text;
}

// Lets `expression` use the spec's arguments by name. Before `->` and the like, a variable of that
// name comes first.
void use_named_arguments(const Spec& spec, ArgumentSpec& expression) {
    for (ArgumentSpec& operand : expression.operands)
        use_named_arguments(spec, operand);
    for (Step& step : expression.steps)
        for (ArgumentSpec& index : step.index)
            use_named_arguments(spec, index);
    if (expression.root == Root::Macro)
        expression.root_name = with_arguments_spelt_out(spec, expression.root_name);
    const ArgumentSpec* named = expression.root == Root::Variable && expression.root_file.empty()
                                    ? argument_called(spec, expression.root_name)
                                    : nullptr;
    if (named == nullptr)
        return;
    if (expression.has_suffix() ||
        (!expression.steps.empty() && expression.steps[0].kind != Step::Kind::Cast))
        expression.operands.push_back({.root_name = expression.root_name,
                                       .span = expression.root_span,
                                       .root_span = expression.root_span});
    expression.operands.push_back(*named);
    expression.root = Root::Alternatives;
}

// Finds or adds the argument for `expression`, and gives its name.
std::string argument_for(Spec& spec, ArgumentSpec expression, bool as_string) {
    const Span where = expression.span;
    const std::string text = text_at(spec, where);
    const auto named = std::ranges::find_if(spec.arguments, [&](const ArgumentSpec& one) {
        return !one.is_list() && (one.name == text || text_at(spec, one.span) == text);
    });
    if (named != spec.arguments.end())
        expression = *named;
    else
        use_named_arguments(spec, expression);
    if (expression.is_list())
        fail_at(where, fmt::format("'{}' is not one value", text), "name one variable");
    const bool converts = as_string && expression.format.kind == Format::Kind::Natural &&
                          expression.root != Root::TaskName;
    if (named != spec.arguments.end() && !converts)
        return expression.name;
    if (converts)
        expression.format = {.kind = Format::Kind::String, .span = where};
    expression.name = fmt::format("({}{})", text, converts ? ":string" : "");
    expression.hidden = true;
    if (std::ranges::count(spec.arguments, expression.name, &ArgumentSpec::name) == 0)
        add_argument(spec, expression);
    return expression.name;
}

// The operators at the top stay in the condition, which runs on the fetched arguments. So a
// condition on the spec's own arguments needs no debug info, and fetches nothing twice.
Condition condition_for(Spec& spec, ArgumentSpec expression, bool beside_string) {
    if (expression.is_bare(Root::Constant))
        return {Condition::Kind::Number, "", expression.number, {}, expression.span,
                expression.literal};
    if (expression.is_bare(Root::Text))
        return {Condition::Kind::String, expression.root_name, 0, {}, expression.span};
    if (expression.is_bare(Root::Variable) && is_in_capitals(expression.root_name) &&
        !beside_string &&
        std::ranges::count(spec.arguments, expression.root_name, &ArgumentSpec::name) == 0) {
        expression.optional = expression.names_constant = true;
        if (expression.root_name != "NULL" && !errno_number(expression.root_name))
            argument_for(spec, expression, false);
        return {Condition::Kind::Constant, expression.root_name, 0, {}, expression.span};
    }
    if (!expression.is_bare(Root::Operator))
        return {Condition::Kind::Argument,
                argument_for(spec, expression, beside_string),
                0,
                {},
                expression.span};
    Condition made{Condition::Kind::Operator, expression.root_name, 0, {}, expression.root_span};
    const bool has_string =
        std::ranges::count(expression.operands, Root::Text, &ArgumentSpec::root) != 0;
    for (ArgumentSpec& operand : expression.operands)
        made.operands.push_back(condition_for(
            spec, std::move(operand), has_string && (made.text == "==" || made.text == "!=")));
    return made;
}

Term term_for(Spec& spec, const ArgumentSpec& expression) {
    return {argument_for(spec, expression, false), text_at(spec, expression.span), expression.span};
}

} // namespace

Condition add_condition(Spec& spec, std::string_view text) {
    return condition_for(spec, only_one(append_expressions(spec, "--if", text), "--if"), false);
}

Term add_term(Spec& spec, std::string_view option, std::string_view text) {
    return term_for(spec, only_one(append_expressions(spec, option, text), option));
}

std::vector<Term> add_terms(Spec& spec, std::string_view option, std::string_view text) {
    std::vector<Term> terms;
    for (const ArgumentSpec& expression : append_expressions(spec, option, text))
        terms.push_back(term_for(spec, expression));
    return terms;
}

} // namespace probec
