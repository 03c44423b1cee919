#include "probes/sites/open_tests.h"

#include "probes/locations/described.h"

#include <algorithm>

namespace probec {
namespace {

bool joins_operands(const Token& token) {
    return token == "&&" || token == "||";
}

// The address of a local counts, since it is known not to be null.
bool is_constant(const LocationRange& range) {
    const u8 first = range.expression.empty() ? u8{DW_OP_nop} : range.expression[0];
    return (first >= DW_OP_const1u && first <= DW_OP_consts) ||
           (first >= DW_OP_lit0 && first <= DW_OP_lit31) || first == DW_OP_implicit_value ||
           first == DW_OP_implicit_pointer || first == DW_OP_GNU_implicit_pointer ||
           ((gives_address(first) || first == DW_OP_fbreg) &&
            range.expression.back() == DW_OP_stack_value);
}

// A constant parameter of an inlined call often has no location at all.
bool may_be_constant_at(const Function& function, Die variable, Position position) {
    const std::vector<LocationRange> ranges = location_ranges(function, variable);
    const LocationRange* range = range_at(ranges, position);
    return range != nullptr ? is_constant(*range) : std::ranges::all_of(ranges, is_constant);
}

} // namespace

bool is_call(const FunctionSource& source, const Token& token) {
    return source.has_arguments(token) &&
           !is_one_of(token.text, {"if", "for", "while", "switch", "return", "likely", "unlikely"});
}

bool only_sets_locals(const FunctionSource& source, Tokens text) {
    const auto assignment = std::ranges::find_if(text, is_assignment);
    const auto leads_to_memory = [](const Token& token) {
        return token == "->" || token == "." || token == "[";
    };
    return std::ranges::none_of(text, [&](const Token& token) { return is_call(source, token); }) &&
           (assignment == text.end() ||
            (text[0] != "*" && std::none_of(text.begin(), assignment, leads_to_memory) &&
             (assignment == text.begin() || !source.may_be_global(assignment[-1]))));
}

bool is_open_test(const Function& function, size_t instance, const FunctionSource& source,
                  Tokens condition, Position position) {
    if (std::ranges::any_of(condition, [&](const Token& one) { return is_call(source, one); }))
        return false;
    const std::vector<Die> variables = function.variables_of(instance);
    const auto varies = [&](const Token& token) {
        return !is_one_of((&token)[-1].text, {".", "->"}) &&
               std::ranges::any_of(variables, [&](Die one) {
                   return token == name_of(one) && !may_be_constant_at(function, one, position);
               });
    };
    for (auto first = condition.begin(); first != condition.end();) {
        const auto end = std::find_if(first + 1, condition.end(), joins_operands);
        if (std::none_of(first, end, varies) && end - first > 1)
            return false;
        first = end;
    }
    return std::ranges::any_of(condition, varies);
}

bool is_decided_by_call(const FunctionSource& source, Tokens condition, const Token& call) {
    const Token* first = &call;
    while (first != condition.data() && !joins_operands(*first))
        first--;
    const Token* end = &call + past_brackets(Tokens(&call, &condition.back() + 1), 1);
    return is_call(source, call) && !source.may_be_macro(call) &&
           std::none_of(first, &call, [&](const Token& one) { return is_call(source, one); }) &&
           std::none_of(end, std::max(end, &condition.back()),
                        [&](const Token& one) { return joins_operands(one) || one == "?"; });
}

} // namespace probec
