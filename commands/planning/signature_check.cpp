#include "commands/planning/signature_check.h"

#include "common/base/text.h"
#include "common/model/limits.h"

#include <fmt/core.h>

namespace probec {
namespace {

std::optional<ParameterProblem> check_type(const Parameter& parameter, const Argument& argument) {
    const ValueType& type = *argument.type;
    const auto problem = [&](bool is_error, std::string message, std::string note) {
        return ParameterProblem{is_error, parameter.name,
                                diagnose(std::move(message), std::move(note))};
    };
    if (type.is_copied() && parameter.size < 8)
        return problem(
            true,
            fmt::format("'{}' ({}) arrives as a pointer to a copy, but '{}' is not a pointer",
                        argument.name, type.name, parameter.name),
            "declare it as a pointer to const");
    const bool is_bool = parameter.kind == Parameter::Kind::Bool;
    const u64 bits = is_bool ? 1 : parameter.size * 8;
    if (type.is_copied() || type.bits <= bits || type.kind == ValueType::Kind::Bool)
        return std::nullopt;
    return problem(
        false,
        fmt::format("'{}' ({}) is too narrow for '{}' ({}, {} bits)", parameter.name,
                    parameter.type, argument.name, type.name, type.bits),
        fmt::format(
            "declare it as {}{}, or ask for fewer bits as in {}:u{}; events show all of them",
            type.is_signed ? 's' : 'u', std::max<u64>(type.size * 8, 8), argument.name,
            parameter.size * 8));
}

} // namespace

std::vector<ParameterProblem> check_signature(const Handler& handler, const Probe& probe) {
    std::vector<ParameterProblem> problems;
    const std::vector<Parameter>& parameters = handler.signature.parameters;
    for (size_t i = 0; i < parameters.size() && !probe.sites.empty(); i++) {
        const Parameter& parameter = parameters[i];
        const auto refuse = [&](std::string message, std::string note) {
            problems.push_back(
                {true, parameter.name, diagnose(std::move(message), std::move(note))});
        };
        if (const Trigger& trigger = probe.sites[0].trigger;
            !trigger.records && !trigger.is_tail_call()) {
            refuse(fmt::format("a handler for {} gets its context and nothing else", probe.name),
                   "remove the other parameters, or wrap it in libbpf's BPF_PROG or BPF_KPROBE");
        } else if (i >= limits::handler_arguments) {
            refuse(
                fmt::format("a handler can take at most {} arguments", limits::handler_arguments),
                "leave out the rest; they are recorded all the same");
        } else if (i >= probe.arguments.size()) {
            refuse(
                fmt::format("the parameter '{}' has no argument: the section names {}",
                            parameter.name, counted(probe.arguments.size(), "argument")),
                "add one to the section, or remove the parameter; the first two are ctx and err");
        } else if (parameter.kind == Parameter::Kind::Other) {
            refuse(fmt::format("the parameter '{}' is neither an integer nor a pointer",
                               parameter.name),
                   "a struct arrives as a pointer to a copy, and a float as its bits");
        } else {
            std::optional<ParameterProblem> found;
            for (size_t site = 0; site < probe.sites.size() && !found; site++)
                if (const Argument& argument = probe.sites[site].arguments[i]; argument.location)
                    found = check_type(parameter, argument);
            if (found)
                problems.push_back(std::move(*found));
        }
    }
    return problems;
}

} // namespace probec
