#include "commands/planning/program_choices.h"

#include "common/base/text.h"

#include <fmt/core.h>

namespace probec {
namespace {

bool any_matches(const std::vector<std::string>& globs, const std::string& name) {
    return std::ranges::any_of(
        globs, [&](const std::string& glob) { return glob_matches(glob, name.c_str()); });
}

std::pair<std::string, std::string> program_and_point(const std::string& attachment) {
    const size_t equals = attachment.find('=');
    if (equals == npos || equals + 1 == attachment.size())
        fail(fmt::format("--attach {}: expected PROGRAM=POINT", attachment),
             "for example: --attach on_malloc=libc:malloc");
    return {attachment.substr(0, equals), attachment.substr(equals + 1)};
}

std::vector<Handler> at_their_points(const Handler& handler, const ProgramChoices& choices) {
    std::vector<Handler> all;
    for (const std::string& attachment : choices.attachments) {
        const auto [program, point] = program_and_point(attachment);
        if (!glob_matches(program, handler.name.c_str()))
            continue;
        const auto section = retargeted(handler.section, point);
        if (!section)
            fail(fmt::format("--attach {}: '{}' is not in one of libbpf's sections for probes",
                             attachment, handler.name),
                 "change its section in the script");
        const auto prefix_of = [](std::string_view text) { return text.substr(0, text.find('/')); };
        // The verifier checks such a program against its one target.
        if (!all.empty() &&
            (std::ranges::count(words("fentry fexit tp_btf"), prefix_of(*section)) != 0 ||
             prefix_of(*section) != prefix_of(all[0].section)))
            fail(fmt::format("--attach {}: '{}' cannot have this point as well as {}", attachment,
                             handler.name, all[0].section),
                 "a program has one kind of section, and fentry, fexit and tp_btf have one target");
        all.emplace_back(handler).section = *section;
    }
    return all.empty() ? std::vector{handler} : all;
}

} // namespace

std::vector<Handler> chosen_handlers(const BpfObject& object, const ProgramChoices& choices) {
    std::vector<Handler> chosen;
    for (const Handler& handler : object.handlers)
        // The target of a tail call is part of the programs that call it.
        if ((choices.only.empty() || any_matches(choices.only, handler.name) ||
             handler.section.starts_with('!')) &&
            !any_matches(choices.skipped, handler.name))
            std::ranges::move(at_their_points(handler, choices), std::back_inserter(chosen));
    return chosen;
}

void check_choices(const ProgramChoices& choices, const std::vector<const Script*>& scripts) {
    std::vector<std::string> names;
    for (const Script* script : scripts)
        for (const Handler& handler :
             script->object ? script->object->handlers : std::vector<Handler>{})
            names.push_back(handler.name);
    const auto check = [&](const char* option, const std::string& glob) {
        if (std::ranges::none_of(
                names, [&](const std::string& name) { return glob_matches(glob, name.c_str()); }))
            fail(fmt::format("{} {}: there is no such program", option, glob),
                 names.empty() ? "these options are for a script"
                               : "the programs are " + join_some(names, 30));
    };
    for (const std::string& glob : choices.only)
        check("--only", glob);
    for (const std::string& glob : choices.skipped)
        check("--skip", glob);
    for (const std::string& attachment : choices.attachments)
        check("--attach", program_and_point(attachment).first);
    if (!names.empty() &&
        std::ranges::all_of(scripts, [](const Script* one) { return one->sections.empty(); }))
        fail("--only and --skip leave no program to run",
             "the programs are " + join_some(names, 30));
}

} // namespace probec
