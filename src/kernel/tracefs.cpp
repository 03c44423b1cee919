#include "kernel/tracefs.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"

#include <fmt/core.h>
#include <sys/mount.h>

#include <algorithm>

namespace probec {
namespace {

constexpr size_t npos = std::string_view::npos;

// A mount that is attached nowhere needs no cleaning up.
std::string mount_privately() {
    static Fd mount;
    const Fd context(fsopen("tracefs", FSOPEN_CLOEXEC));
    if (context && fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0)
        mount = Fd(fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
    return fmt::format("/proc/self/fd/{}/events", mount.get());
}

const std::string& events_directory() {
    static const std::string directory = [] {
        for (std::string path : {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"})
            if (is_directory(path))
                return path;
        std::string path = mount_privately();
        if (!is_directory(path))
            fail("cannot read the kernel's tracepoints in /sys/kernel/tracing",
                 "run it with sudo, on a kernel built with CONFIG_EVENT_TRACING");
        return path;
    }();
    return directory;
}

std::vector<std::string> matching(const std::string& directory, const std::string& pattern) {
    std::vector<std::string> names =
        is_glob(pattern) ? list_directory(directory) : std::vector{pattern};
    std::erase_if(names, [&](const std::string& name) {
        return !glob_matches(pattern, name.c_str()) || name == "enable" || name == "filter";
    });
    return names;
}

u64 number_after(std::string_view line, std::string_view key) {
    const size_t at = line.find(key);
    line = at != npos ? line.substr(at + key.size()) : "";
    return parse_number(trim(line.substr(0, line.find_first_of(";\n")))).value_or(0);
}

// As in "field:char comm[16]; offset:8; size:16; signed:0;".
TraceField parse_field(std::string_view line) {
    std::string_view declaration = line.substr(0, line.find(';')).substr(line.find(':') + 1);
    TraceField field{.offset = number_after(line, "offset:"),
                     .size = number_after(line, "\tsize:"),
                     .is_signed = number_after(line, "signed:") != 0,
                     .is_array = declaration.ends_with(']')};
    if (field.is_array)
        declaration = declaration.substr(0, declaration.find('['));
    const size_t name_at = declaration.find_last_of(" *") + 1;
    field.name = declaration.substr(name_at);
    std::string_view type = trim(declaration.substr(0, name_at));
    if (type.starts_with("__data_loc ") || type.starts_with("__rel_loc ")) {
        field.indirection =
            type[2] == 'd' ? TraceField::Indirection::Absolute : TraceField::Indirection::Relative;
        type = type.substr(0, type.find('[')).substr(type.find(' ') + 1);
    }
    field.type = trim(type);
    field.names_code = field.name == "location" || field.name == "call_site"; // even if printed raw
    return field;
}

// Pairs the conversions of `"a=%ps", REC->a` with the arguments.
void mark_symbols(TraceFormat& format, std::string_view print) {
    const size_t end = print.find("\", ");
    std::vector<std::string> arguments(1);
    int depth = 0;
    for (const char c : end != npos ? print.substr(end + 3) : "") {
        depth += (c == '(') - (c == ')');
        if (c == ',' && depth == 0)
            arguments.emplace_back();
        else if (!is_space(c))
            arguments.back() += c;
    }
    const auto pieces = split(print.substr(0, end), '%');
    if (pieces.size() != arguments.size() + 1)
        return;
    for (size_t i = 0; i < arguments.size(); i++)
        for (TraceField& field : format.fields)
            field.names_code |=
                (pieces[i + 1].starts_with("ps") || pieces[i + 1].starts_with("pS")) &&
                (arguments[i] == "REC->" + field.name ||
                 arguments[i] == "(void*)REC->" + field.name);
}

} // namespace

TraceFormat parse_trace_format(std::string_view text) {
    TraceFormat format{number_after(text, "\nID:")};
    for (const std::string_view raw : split(text, '\n')) {
        const std::string_view line = trim(raw);
        if (line.starts_with("print fmt:"))
            mark_symbols(format, line);
        if (!line.starts_with("field:"))
            continue;
        if (TraceField field = parse_field(line); !field.name.starts_with("common_"))
            format.fields.push_back(std::move(field));
    }
    return format;
}

std::vector<std::string> find_tracepoints(const std::string& pattern) {
    const size_t colon = pattern.find(':');
    std::vector<std::string> found;
    for (const std::string& system : matching(events_directory(), pattern.substr(0, colon))) {
        const std::string directory = events_directory() + '/' + system;
        // The tracer's own events have formats too, but nothing can attach to them.
        for (const std::string& event : matching(directory, pattern.substr(colon + 1)))
            if (system != "ftrace" && is_file(fmt::format("{}/{}/id", directory, event)))
                found.push_back(system + ':' + event);
    }
    return found;
}

std::vector<std::string> list_tracepoints(const std::string& system) {
    std::vector<std::string> names = matching(events_directory() + '/' + system, "*");
    for (std::string& name : names)
        name.insert(0, system + ':');
    return names;
}

std::optional<TraceFormat> tracepoint_format(const std::string& name) {
    std::string path = name;
    std::ranges::replace(path, ':', '/');
    const auto text = try_read_file(fmt::format("{}/{}/format", events_directory(), path));
    if (!text)
        return std::nullopt;
    TraceFormat format = parse_trace_format(*text);
    // The kernel copies what a system call's pointers point at only after BPF programs have run.
    if (name.starts_with("syscalls:"))
        std::erase_if(format.fields, [](const TraceField& field) {
            return field.indirection != TraceField::Indirection::None;
        });
    return format;
}

std::optional<TraceFormat> readable_tracepoint_format(const std::string& name) {
    try {
        return tracepoint_format(name);
    } catch (const Error&) {
        return std::nullopt;
    }
}

bool trace_buffer_is_on() {
    return try_read_file(events_directory() + "/../tracing_on") != "0\n";
}

std::string suggest_tracepoint(const std::string& name) {
    std::vector<std::string> known = find_tracepoints(name.substr(0, name.find(':')) + ":*");
    if (known.empty())
        known = find_tracepoints('*' + name.substr(name.find(':')));
    const std::string hint = suggest(name, {known.begin(), known.end()});
    return hint.empty() ? "probec list '*:*' shows them all" : hint;
}

} // namespace probec
