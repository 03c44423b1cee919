#include "commands/cli/self_description.h"

#include "commands/trace/constants.h"
#include "common/base/text.h"
#include "common/kernel/tracefs.h"
#include "probes/resolver.h"

#include <CLI/App.hpp>
#include <fmt/core.h>

#include <set>

namespace probec {
namespace {

constexpr const char* page_start = R"(.TH PROBEC 1 "" "probec" "User Commands"
.nh
.ad l
.SH NAME
probec \- read any variable at any line of a running kernel
.SH SYNOPSIS
.B probec
.I COMMAND
.RI [ OPTION ]...\&
.RB [ \-\-
.IR PROGRAM ...]
.SH DESCRIPTION
probec finds places and variables in the debug info of the kernel, a module or a program, and reads them
with BPF. A
.I spec
names a place and what is wanted there, as in
.BR "\(aqvfs_read file\->f_mode count\(aq" .
A script is C, with a spec as the section of each handler.
Events go to standard output, and all else to standard error.
.SH COMMANDS
)";

constexpr const char* page_end = R"(.SH EXIT STATUS
0 for success, 1 for a failure and 2 for bad usage. With a traced program, that program's own.
.SH ENVIRONMENT
.TP
.B NO_COLOR
Switches colour off.
.TP
.B DEBUGINFOD_URLS
Servers to ask for debug info that is not installed.
.SH SEE ALSO
The manual in
.IR /usr/share/doc/probec ,
which has the syntax of specs, and examples.
)";

std::string roff(std::string_view text) {
    std::string out = "\\&";
    for (const char c : text)
        out += c == '-' ? "\\-" : c == '\\' ? "\\e" : c == '\'' ? "\\(aq" : std::string(1, c);
    return out;
}

std::vector<std::string> names_of(const CLI::Option& option) {
    std::vector<std::string> names;
    for (const std::string& name : option.get_snames())
        names.push_back('-' + name);
    for (const std::string& name : option.get_lnames())
        names.push_back("--" + name);
    return names;
}

std::vector<const CLI::App*> commands_of(const CLI::App& app) {
    return app.get_subcommands([](const CLI::App* one) { return !one->get_group().empty(); });
}

void add_functions(std::set<std::string>& found, const std::vector<std::string>& typed,
                   const std::string& start) {
    ResolverOptions target;
    for (size_t i = 0; i + 2 < typed.size(); i++)
        for (auto [names, value] : {std::pair("-k --kernel", &target.kernel),
                                    {"-x --exec", &target.program},
                                    {"-m --module", &target.module}})
            if (std::ranges::count(words(names), typed[i]) != 0)
                *value = typed[i + 1];
    const std::string_view prefix = std::string_view(start).substr(start.find('=') + 1);
    for (const std::string& name : prefix.find(':') != std::string_view::npos
                                       ? find_tracepoints(std::string(prefix) + '*')
                                       : Resolver(target).function_names(prefix))
        found.insert(start.substr(0, start.size() - prefix.size()) + name);
}

void add_values(std::set<std::string>& found, const CLI::App& command,
                const std::vector<std::string>& typed, const std::string& start) {
    const std::string& name = command.get_name();
    const std::string& before = typed[typed.size() - 2];
    const CLI::Option* option =
        before.starts_with('-') ? command.get_option_no_throw(before) : nullptr;
    const std::string type =
        option != nullptr && option->get_items_expected_max() != 0 ? option->get_type_name() : "";
    if (type == "CALLS")
        for (const Constant* call = native_calls; call->name != nullptr; call++)
            found.insert(start.substr(0, start.rfind(',') + 1) + call->name);
    else if (!start.empty() &&
             (type == "SPEC" || type == "FUNC" || type == "GLOB,..." ||
              (type.empty() && std::ranges::count(words("snoop list explain new"), name) != 0)))
        add_functions(found, typed, start);
}

} // namespace

std::string man_page(const CLI::App& app) {
    std::string page = page_start;
    for (const CLI::App* command : commands_of(app)) {
        page += fmt::format(".SS \"probec {}\"\n{}.\n", command->get_name(),
                            roff(command->get_description()));
        if (!command->get_footer().empty())
            page += roff(command->get_footer()) + '\n';
        for (const CLI::Option* option : command->get_options()) {
            const bool takes_value =
                option->get_items_expected_max() != 0 && !option->get_positional();
            if (option != command->get_help_ptr())
                page += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                                    roff(option->get_positional() ? option->get_name()
                                                                  : join(names_of(*option), ", ")),
                                    takes_value ? roff(option->get_type_name()) : "",
                                    roff(option->get_description()));
        }
    }
    return page + page_end;
}

std::vector<std::string> completions(const CLI::App& app, const std::vector<std::string>& typed) {
    if (typed.empty() || std::find(typed.begin(), typed.end() - 1, "--") != typed.end() - 1)
        return {};
    const std::string start = typed.back().substr(
        typed.back().starts_with('\'') || typed.back().starts_with('"') ? 1 : 0);
    std::set<std::string> found;
    for (const CLI::App* command : commands_of(app)) {
        if (typed.size() == 1)
            found.insert(command->get_name());
        else if (command->get_name() == typed[0] && !start.starts_with('-'))
            add_values(found, *command, typed, start);
        else if (command->get_name() == typed[0])
            for (const CLI::Option* option : command->get_options())
                std::ranges::copy(names_of(*option), std::inserter(found, found.end()));
    }
    std::erase_if(found, [&](const std::string& one) {
        return !one.starts_with(start) || printable(one) != one;
    });
    return {found.begin(), found.end()};
}

} // namespace probec
