#include "probes/sites/no_sites.h"

#include "common/base/text.h"
#include "common/model/limits.h"
#include "probes/locations/scopes.h"
#include "probes/sites/usdt.h"

#include <fmt/core.h>

namespace probec {
namespace {

// Suggests the system call's wrapper, such as __x64_sys_read, which takes only a pt_regs pointer.
std::string suggest_system_call(const Image& image, const std::string& name) {
    const size_t prefix = name.find("sys_");
    const std::string call = prefix <= 2 ? name.substr(prefix + 4) : name;
    const std::string function = std::string(image.arch().kernel.syscall_prefix) + call;
    return image.is_program() || image.symbols().named(function).empty()
               ? ""
               : fmt::format("did you mean '{}'? The tracepoint syscalls:sys_enter_{} has its "
                             "arguments by name",
                             function, call);
}

std::string suggest_function(const Image& image, const std::string& name) {
    if (std::string call = suggest_system_call(image, name); !call.empty())
        return call;
    if (const size_t last = name.rfind("::"); last != npos)
        return fmt::format("try 'probec list \"*{}\"'", name.substr(last));
    std::vector<std::string_view> names;
    for (const Symbol& symbol : image.symbols().all())
        if (symbol.is_function() && !std::string_view(symbol.name).starts_with("__pfx_"))
            names.push_back(parse_symbol_name(symbol.name).function);
    std::string hint = suggest(name, names);
    return hint.empty() ? fmt::format("try 'probec list \"*{}*\"'", name) : hint;
}

std::string line_name(const ProbePoint& point, u64 line) {
    return fmt::format("{}:{}", point.function.empty() ? point.file : point.function, line);
}

std::string line_names(const ProbePoint& point, const std::set<u64>& lines) {
    std::vector<std::string> names;
    names.reserve(lines.size());
    for (const u64 line : lines)
        names.push_back(line_name(point, line));
    return join_some(names, 5);
}

std::string nearest_lines(const Spec& spec, const SearchReport& found) {
    std::vector<std::string> lines;
    for (const auto& line : {found.line_before, found.line_after})
        if (line)
            lines.push_back(line_name(spec.point, *line));
    return lines.empty() ? "'probec list --lines FUNC' shows the lines that have code"
                         : "the nearest with code: " + join(lines, " and ");
}

// What the function's other lines know about a variable that the probe point cannot read.
struct Neighbourhood {
    std::set<std::string> names;
    std::map<u64, std::string> readable; // lines where it can be read, by distance from the point
    bool exists = false;
    bool is_symbol = false; // of data
    std::string function;
    const Image* without_dwarf = nullptr;
};

Neighbourhood look_around(Catalog& catalog, const Spec& spec, const ArgumentSpec& argument) {
    Neighbourhood around;
    Spec one = spec;
    one.arguments = {argument};
    one.point.at_return = false;
    one.extend = nullptr;
    one.arguments[0].at_return = false;
    one.has_macros_expanded = true;
    Describer describer(one, limits::default_string_bytes, catalog.names());
    size_t visited = 0;
    catalog.search(spec, [&](Image& image, const Candidate& candidate) {
        constexpr size_t enough_sites = 4;
        if (visited++ >= enough_sites)
            return;
        around.function = candidate.name;
        around.is_symbol |=
            std::ranges::any_of(image.symbols().named(argument.root_name), [](const Symbol* own) {
                return own->kind == Symbol::Kind::Data || own->kind == Symbol::Kind::Marker;
            });
        for (const std::string& name : scope_at(image, candidate, expr::constant(0))->names(true))
            around.names.insert(name);
        if (candidate.function == nullptr)
            around.without_dwarf = &image;
        if (candidate.function == nullptr ||
            candidate.instance >= candidate.function->instances.size())
            return;
        const Function& function = *candidate.function;
        const u64 first = function.declaration_of(candidate.instance).line;
        const u64 here = candidate.kind == Candidate::Kind::Statement ? candidate.line : first;
        const std::vector<u32>& files = files_of(function, candidate.instance);
        for (const u64 line : statement_lines(function, files))
            for (const Candidate& other : unchecked_statements(function, files, line)) {
                if (other.instance != candidate.instance)
                    continue;
                for (const std::string& name :
                     scope_at(image, other, expr::constant(0))->names(true))
                    around.names.insert(name);
                if (describer.describe(image, other)[0].arguments[0].location)
                    around.readable[line >= here ? (line - here) * 2 : ((here - line) * 2) + 1] =
                        fmt::format("{}:{}", candidate.name, line - first);
            }
    });
    around.exists = describer.histories[0].exists;
    return around;
}

[[noreturn]] void fail_for_stores(const Catalog& catalog, const ProbePoint& point,
                                  const CatalogReport& report) {
    const Image& image = *report.first_image;
    if (image.dwarf() == nullptr)
        fail_at(
            point.span,
            fmt::format("finding stores needs debug info, and there is none for {}", image.title()),
            catalog.debug_hint(image));
    if (!report.search.name_exists)
        fail_at(point.span, fmt::format("{} has no '{}'", image.title(), point.record),
                "check the name, or give its module with -m");
    fail_at(point.span, "no instruction is known to store to this member",
            "it may be written through a pointer to it; try 'probec watch --writes'");
}

[[noreturn]] void fail_for_usdt(const Image& image, const ProbePoint& point) {
    if (!image.is_program())
        fail_at(point.span, "a USDT probe is in a program or a library",
                "name that with -x, or write usdt:PATH:PROVIDER:NAME");
    std::set<std::string> names;
    for (const UsdtProbe& probe : usdt_probes(image))
        names.insert(probe.name);
    throw MissingPoint(
        diagnose_at(point.span, fmt::format("{} has no USDT probe '{}'", image.title(), point.usdt),
                    names.empty() ? "it has none; probe a function instead"
                                  : "it has " + join_some({names.begin(), names.end()}, 20)));
}

// The point's function or file exists.
[[noreturn]] void fail_for_place_in_function(const Spec& spec, const SearchReport& found) {
    const ProbePoint& point = spec.point;
    if (!point.label.empty() && !found.labels.contains(point.label))
        throw MissingPoint(diagnose_at(
            point.span, fmt::format("{} has no label '{}'", point.function, point.label),
            found.labels.empty()
                ? "it has none; name a line instead"
                : "it has " + join_some({found.labels.begin(), found.labels.end()}, 20)));
    if (!point.label.empty())
        throw NoCodeThere(diagnose_at(point.span, "the statement at this label has no code",
                                      nearest_lines(spec, found)));
    if (!found.matched_lines.empty())
        fail_at(point.span,
                "this pattern matches only lines without code: " +
                    line_names(point, found.matched_lines),
                fmt::format("the compiler left none there; 'probec list --lines {}' shows "
                            "the lines that have it",
                            point.function.empty() ? "FUNC" : point.function));
    if (!point.pattern.empty())
        fail_at(point.span, "no line with code matches this pattern",
                "a pattern must match the whole line; put * at its ends");
    if (point.line)
        throw NoCodeThere(
            diagnose_at(point.span, "this line has no code", nearest_lines(spec, found)));
    fail_at(point.span,
            fmt::format("'{}' has no call to probe: it exists only inlined or in pieces",
                        point.function),
            spec.inlines ? "probe one of its lines" : "remove inlines=no");
}

} // namespace

void fail_for_point(const Catalog& catalog, const Spec& spec, const CatalogReport& report) {
    const ProbePoint& point = spec.point;
    const SearchReport& found = report.search;
    const Image& image = *report.first_image;
    const auto fail_here = [&](std::string message, std::string note) {
        fail_at(point.span, std::move(message), std::move(note));
    };
    if (!point.member.empty())
        fail_for_stores(catalog, point, report);
    if (!point.usdt.empty())
        fail_for_usdt(image, point);
    const bool needs_dwarf =
        point.line || !point.pattern.empty() || !point.label.empty() || !point.file.empty();
    if (image.dwarf() == nullptr && needs_dwarf)
        fail_here(
            fmt::format("files and lines need debug info, and there is none for {}", image.title()),
            catalog.debug_hint(image));
    if (point.function.empty() && point.offset)
        fail_here(fmt::format("no function of {} is at this address", image.title()),
                  "give a link-time address, as 'probec explain' prints them");
    if (!found.missing_source.empty())
        fail_here(
            fmt::format("a pattern needs the source, and '{}' was not found", found.missing_source),
            "name the source tree with --source DIR");
    if (point.function.empty() && !found.file_exists)
        throw MissingPoint(diagnose_at(
            point.span, fmt::format("{} has no code from a file '{}'", image.title(), point.file),
            "give the end of the file's path, as in fs/open.c"));
    if (point.function.empty() || found.name_exists)
        fail_for_place_in_function(spec, found);
    if (found.left_no_code)
        throw MissingPoint(diagnose_at(
            point.span,
            fmt::format("'{}' was inlined, and none of its calls left any code", point.function),
            "probe the lines that call it"));
    Diagnostic unknown = diagnose_at(
        point.span,
        fmt::format("{} has no function '{}'{}{}", image.title(), point.function,
                    point.file.empty() ? "" : " in " + point.file,
                    point.offset ? " with a symbol to count an offset from" : ""),
        point.file.empty() ? suggest_function(image, point.function)
                           : fmt::format("'probec list {}' shows where it is", point.function));
    if (image.dwarf() == nullptr)
        unknown.notes.push_back("if it is inlined, it takes debug info to find it: " +
                                catalog.debug_hint(image));
    throw MissingPoint(unknown);
}

void fail_for_argument(Catalog& catalog, const Spec& spec, size_t index,
                       const ArgumentHistory& history, const std::string& reason) {
    ArgumentSpec argument = spec.arguments[index];
    if (history.error)
        throw Error(*history.error);
    if (history.culprit && history.culprit->root_span.begin != argument.root_span.begin) {
        argument = *history.culprit;
        argument.name = argument.root_name;
    }
    if (argument.root == ArgumentSpec::Root::Symbol && !history.exists)
        fail_at(argument.root_span, fmt::format("there is no symbol '{}'", argument.root_name),
                "check its spelling with nm, or in /proc/kallsyms");
    if (argument.root != ArgumentSpec::Root::Variable)
        fail_at(argument.span, fmt::format("'{}' cannot be read: it is {}", argument.name, reason),
                argument.operands.empty() ? "name a register, such as %ax, if you know where it is"
                                          : "ask for its parts, or write a PROBE");

    const Neighbourhood around = look_around(catalog, spec, argument);
    Diagnostic error;
    if (history.exists || around.exists) {
        error = diagnose_at(argument.span,
                            fmt::format("'{}' cannot be read at any site: it is {}", argument.name,
                                        history.exists ? reason : "not in scope there"));
        std::vector<std::string> lines;
        lines.reserve(around.readable.size());
        for (const auto& [distance, point] : around.readable)
            lines.push_back(point);
        constexpr size_t most_lines = 8;
        if (!lines.empty())
            error.notes.push_back("it can be read at " + join_some(lines, most_lines));
        else if (around.without_dwarf == nullptr)
            error.notes.push_back(fmt::format(
                "nor at another line of {0}; 'probec list --vars {0}' shows what can be",
                around.function));
    } else {
        error = diagnose_at(argument.root_span, fmt::format("{} has no variable '{}'",
                                                            around.function, argument.root_name));
        const std::string hint =
            suggest(argument.root_name, {around.names.begin(), around.names.end()});
        if (!hint.empty() || !around.names.empty())
            error.notes.push_back(
                !hint.empty()
                    ? hint
                    : "it has " + join_some({around.names.begin(), around.names.end()}, 20));
        else if (around.without_dwarf == nullptr)
            error.notes.emplace_back("it has none; remove the argument, or name a global");
        // Clang does not describe a variable that only the linker defines, such as jiffies.
        if (around.is_symbol)
            error.notes.push_back(fmt::format("a symbol has this name, but no type in the debug "
                                              "info; write @{} for the word there",
                                              argument.root_name));
    }
    if (around.without_dwarf != nullptr)
        error.notes.push_back(
            around.without_dwarf->dwarf() != nullptr
                ? "the function has no debug info; use $arg1 or a register"
                : "without debug info, only parameters that BTF describes are known: " +
                      catalog.debug_hint(*around.without_dwarf));
    throw Error(error);
}

} // namespace probec
