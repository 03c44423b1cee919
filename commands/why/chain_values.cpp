#include "commands/why/chain_values.h"

#include "common/model/errno_names.h"

#include <fmt/core.h>

namespace probec {
namespace {

// An unsigned word this large is mostly an address or a mask.
Value with_hex(Value value) {
    constexpr u64 large = 0x10000;
    const u64* number = std::get_if<u64>(&value.is);
    return number != nullptr && *number >= large ? Value{Value::Hex{*number}} : value;
}

Value::Members variables_of(const ChainStep& step, const std::vector<Value::Members>& hits) {
    Value::Members variables;
    for (const TestedVariable& variable : step.variables) {
        const Value* read = step.hit ? find_value(hits.at(*step.hit), variable.name) : nullptr;
        variables.push_back(
            {variable.name,
             with_hex(read != nullptr && is_available(*read) ? *read
                      : variable.value ? scalar_value(*variable.type, *variable.value)
                                       : Value{})});
    }
    return variables;
}

Value line_value(u64 line) {
    return line != 0 ? Value{line} : Value{};
}

Value step_value(const ChainStep& step, const std::vector<Value::Members>& hits) {
    constexpr const char* roles[] = {"passes", "makes", "reads", "tests"};
    Value::Members members{
        {"function", word(step.function)},
        {"module", optional_word(step.module)},
        {"file", optional_word(step.file)},
        {"line", line_value(step.line)},
        {"inlined", {step.is_inlined}},
        {"role", word(roles[static_cast<size_t>(step.role)])},
        {"value", {static_cast<i64>(step.value)}},
        {"error", optional_word(is_error(step.value) ? errno_name(-step.value) : "")},
        {"sure", {step.is_sure}},
        {"line_sure", {step.is_sure && step.is_line_sure}},
        {"test_line", line_value(step.test_line)}};
    Value::Members source;
    for (const auto& [line, text] : step.source)
        source.push_back({std::to_string(line), {Value::Text{text}}});
    members.push_back({"source", {std::move(source)}});
    members.push_back({"variables", {variables_of(step, hits)}});
    return {std::move(members)};
}

Value steps_value(const std::vector<ChainStep>& steps, const std::vector<Value::Members>& hits) {
    Value::Elements all;
    for (const ChainStep& step : steps)
        all.push_back(step_value(step, hits));
    return {std::move(all)};
}

} // namespace

Value::Members explanation_values(const Explanation& explanation,
                                  const std::vector<Value::Members>& hits) {
    const ChainStep origin = explanation.chain.empty() ? ChainStep{.is_sure = false}
                                                       : explanation.chain[explanation.origin];
    Value::Members details{{"function", optional_word(origin.function)},
                           {"file", optional_word(origin.file)},
                           {"line", line_value(origin.line)},
                           {"sure", {origin.is_sure}},
                           {"line_sure", {origin.is_sure && origin.is_line_sure}},
                           {"chain", steps_value(explanation.chain, hits)},
                           {"variables", {variables_of(origin, hits)}},
                           {"others", steps_value(explanation.others, hits)}};
    if (!explanation.parting.empty())
        details.push_back({"parting", steps_value(explanation.parting, hits)});
    return details;
}

} // namespace probec
