#include "commands/planning/starter_script.h"

#include "common/base/text.h"
#include "common/model/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace probec {
namespace {

using Kind = ValueType::Kind;

// Type names and keywords that a script can use with <bpf.h>. Such a type keeps its spelling.
constexpr std::string_view known_words = "const volatile void char short int long signed unsigned "
                                         "bool u8 u16 u32 u64 s8 s16 s32 s64 __u8 __u16 __u32 "
                                         "__u64 __s8 __s16 __s32 __s64 size_t ssize_t pid_t uid_t "
                                         "gid_t dev_t fmode_t gfp_t mode_t umode_t clockid_t "
                                         "off_t loff_t ktime_t ino_t sector_t";

std::string declaration(const Argument& argument, const std::string& name,
                        std::set<std::string>& structs) {
    const ValueType& type = *argument.type;
    std::string spelling = type.name;
    std::ranges::replace(spelling, '*', ' ');
    const auto parts = words(spelling);
    const auto keyword =
        std::ranges::find_if(parts, [](auto word) { return word == "struct" || word == "union"; });
    const bool is_pointer = type.kind == Kind::Pointer;
    const bool is_tagged = is_pointer && keyword + 1 < parts.end() && is_identifier(keyword[1]) &&
                           type.name.ends_with('*');
    const bool is_known = std::ranges::all_of(
        parts, [](auto word) { return std::ranges::count(words(known_words), word) != 0; });
    if (is_tagged)
        structs.insert(fmt::format("{} {};\n", keyword[0], keyword[1]));
    if (!type.is_copied() && (is_tagged || is_known))
        return type.name + (type.name.ends_with('*') ? "" : " ") + name;
    const std::string plain =
        type.is_copied()
            ? (type.kind == Kind::String || type.kind == Kind::Characters ? "const char *"
                                                                          : "const void *")
        : is_pointer              ? "void *"
        : type.kind == Kind::Bool ? "bool "
                                  : fmt::format("{}{} ", type.is_signed ? 's' : 'u', type.size * 8);
    return fmt::format("{}{} /* {}{} */", plain, name, type.is_copied() ? "a copy of " : "",
                       printable(type.name));
}

std::string settings_of(const Spec& spec, const ResolverOptions& target) {
    const std::string program = spec.program.empty() ? target.program : spec.program;
    const std::string module = spec.module.empty() ? target.module : spec.module;
    return !program.empty()  ? "exec=" + program + ';'
           : !module.empty() ? "module=" + module + ';'
                             : "";
}

// How pr_info() prints a variable of this type, or "" if it cannot.
std::string conversion_for(const Type& type, bool in_program) {
    if (type.kind == Type::Kind::Array)
        return type.target->is_character ? "%s" : "";
    if (type.kind == Type::Kind::Pointer) {
        const std::string tag = in_program ? "" : type.target->tag;
        return tag == "file"                           ? "%pD"
               : tag == "dentry"                       ? "%pd"
               : type.target->kind == Type::Kind::Code ? "%ps"
                                                       : "%px";
    }
    if (!type.is_scalar() || type.kind == Type::Kind::Float || type.size > 8)
        return "";
    return fmt::format("%{}{}",
                       type.size < 8       ? ""
                       : type.is_long_long ? "ll"
                                           : "l",
                       type.is_signed ? 'd' : 'u');
}

} // namespace

std::string probe_script(Spec spec, Resolver& resolver, const ResolverOptions& target) {
    constexpr size_t most_variables = 12;
    if (spec.point.at_return)
        spec.arguments.push_back(
            {.name = "$retval", .root = ArgumentSpec::Root::ReturnValue, .optional = true});
    spec.arguments.push_back({.root = spec.point.line || !spec.point.pattern.empty()
                                          ? ArgumentSpec::Root::Variables
                                          : ArgumentSpec::Root::Parameters,
                              .span = spec.point.span,
                              .optional = true});
    const Probe probe = resolver.resolve(spec);
    const auto scope = resolver.scope_of(spec);
    std::string format = "%s:";
    std::vector<std::string> values{"__func__"};
    for (size_t i = 0; i < probe.arguments.size() && values.size() <= most_variables; i++) {
        const std::string& name = probe.arguments[i].name;
        const std::string conversion =
            scope->locals.contains(name)
                ? conversion_for(*scope->locals[name], scope->is_in_program)
                : "";
        if (conversion.empty() || std::ranges::none_of(probe.sites, [&](const Site& site) {
                return site.arguments[i].location.has_value();
            }))
            continue;
        format += fmt::format(" {}={}", name.substr(name.starts_with('$') ? 1 : 0), conversion);
        values.push_back(name);
    }
    return fmt::format(
        "#include <bpf.h>\n\n/* Write here what you would have written in the "
        "source. */\nPROBE({}) {{\n\tpr_info({},\n\t\t{});\n}}\n",
        probec::quoted(settings_of(spec, target) + spec.text.substr(spec.point.span.begin)),
        probec::quoted(format + '\n'), join(values, ", "));
}

std::string section_script(const Spec& spec, const Probe& probe, const ResolverOptions& target) {
    std::set<std::string> structs;
    std::vector<std::string> parameters{"void *ctx", "int err"};
    std::string section = spec.text.substr(spec.point.span.begin);
    for (const Argument& argument : probe.arguments) {
        const bool is_free =
            is_identifier(argument.name) && argument.name != "ctx" && argument.name != "err";
        if (parameters.size() < limits::handler_arguments + 2)
            parameters.push_back(declaration(
                argument, is_free ? argument.name : fmt::format("value{}", parameters.size() - 1),
                structs));
    }
    std::string event =
        spec.event.empty() ? probe.name.substr(0, probe.name.rfind("__return")) : spec.event;
    std::ranges::replace_if(event, [](char c) { return !is_word(c); }, '_');
    const bool is_long = join(parameters, ", ").size() + event.size() > 70;
    return fmt::format(
        "#include <bpf.h>\n\n{}{}"
        "/* A pointer is only an address: name its members in the section, as in p->member. */\n"
        "SEC({})\nint on_{}({})\n{{\n\treturn 1; /* non-zero: print this event */\n}}\n",
        join({structs.begin(), structs.end()}, ""), structs.empty() ? "" : "\n",
        probec::quoted(spec.trigger.is_tracepoint()
                           ? section
                           : settings_of(spec, target) + event + '=' + section),
        event, join(parameters, is_long ? ",\n\t" : ", "));
}

} // namespace probec
