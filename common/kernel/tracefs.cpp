#include "common/kernel/tracefs.h"

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <fmt/core.h>
#include <sys/mount.h>

#include <algorithm>
#include <cstdlib>
#include <event-parse.h>
#include <fcntl.h>

namespace probec {
namespace {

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

TraceField field_from(const tep_format_field& raw) {
    using enum TraceField::Indirection;
    const bool is_dynamic = (raw.flags & TEP_FIELD_IS_DYNAMIC) != 0;
    // As in "char[16]" and "__data_loc char[]".
    std::string type = raw.type;
    type = type.substr(0, type.find('[')).substr(is_dynamic ? type.find(' ') + 1 : 0);
    for (size_t at = 0; (at = type.find("* const")) != std::string::npos;)
        type.erase(at + 1, 1); // as the kernel spells it
    const std::string name = raw.name;
    return {.name = name,
            .type = std::string(trim(type)),
            .offset = static_cast<u64>(raw.offset),
            .size = static_cast<u64>(raw.size),
            .is_signed = (raw.flags & TEP_FIELD_IS_SIGNED) != 0,
            .is_array = !is_dynamic && (raw.flags & TEP_FIELD_IS_ARRAY) != 0,
            .indirection = !is_dynamic                                ? None
                           : (raw.flags & TEP_FIELD_IS_RELATIVE) != 0 ? Relative
                                                                      : Absolute,
            .names_code = name == "location" || name == "call_site"}; // even if printed raw
}

// Pairs the conversions of `"a=%ps", REC->a` with the arguments.
void mark_symbols(TraceFormat& format, const tep_print_fmt& print) {
    std::vector<const tep_print_arg*> arguments;
    for (const tep_print_arg* one = print.args; one != nullptr; one = one->next)
        arguments.push_back(one->type == TEP_PRINT_TYPE ? one->typecast.item : one);
    const auto pieces = split(print.format != nullptr ? print.format : "", '%');
    for (size_t i = 0; i < arguments.size() && pieces.size() == arguments.size() + 1; i++)
        for (TraceField& field : format.fields)
            field.names_code |=
                (pieces[i + 1].starts_with("ps") || pieces[i + 1].starts_with("pS")) &&
                arguments[i]->type == TEP_PRINT_FIELD && field.name == arguments[i]->field.name;
}

// The field in `(type)REC->field`, or for flags in `REC->field & mask`. Otherwise "".
std::string_view printed_field(const tep_print_arg* value, bool are_flags) {
    while (value != nullptr &&
           (value->type == TEP_PRINT_TYPE ||
            (are_flags && value->type == TEP_PRINT_OP && std::string_view(value->op.op) == "&")))
        value = value->type == TEP_PRINT_TYPE ? value->typecast.item : value->op.left;
    return value != nullptr && value->type == TEP_PRINT_FIELD ? value->field.name : "";
}

// Takes the tables of __print_flags() and __print_symbolic().
void add_names(TraceFormat& format, const tep_print_arg* argument) {
    if (argument != nullptr && argument->type == TEP_PRINT_OP) {
        add_names(format, argument->op.left);
        add_names(format, argument->op.right);
    }
    if (argument == nullptr ||
        (argument->type != TEP_PRINT_FLAGS && argument->type != TEP_PRINT_SYMBOL))
        return;
    const bool are_flags = argument->type == TEP_PRINT_FLAGS;
    const auto field = std::ranges::find(
        format.fields,
        printed_field(are_flags ? argument->flags.field : argument->symbol.field, are_flags),
        &TraceField::name);
    if (field == format.fields.end() || !field->names.empty())
        return;
    field->names_are_flags = are_flags;
    for (const tep_print_flag_sym* one = are_flags ? argument->flags.flags
                                                   : argument->symbol.symbols;
         one != nullptr; one = one->next)
        if (one->value != nullptr && one->str != nullptr &&
            (is_digit(one->value[0]) || one->value[0] == '-'))
            field->names.push_back({one->str, extend_bits(std::strtoull(one->value, nullptr, 0),
                                                          field->size * 8, field->is_signed)});
}

} // namespace

TraceFormat parse_trace_format(std::string_view text) {
    tep_set_loglevel(TEP_LOG_NONE); // it warns of helpers in a print format that it does not know
    const Handle<tep_handle, tep_free> parser(tep_alloc());
    tep_event* event = nullptr;
    tep_parse_format(parser.get(), &event, text.data(), text.size(), "");
    if (event == nullptr)
        fail(fmt::format("cannot parse the format of the tracepoint with '{}'",
                         text.substr(0, text.find('\n'))),
             "upgrade libtraceevent");
    TraceFormat format{static_cast<u64>(event->id)};
    for (const tep_format_field* field = event->format.fields; field != nullptr;
         field = field->next)
        format.fields.push_back(field_from(*field));
    if ((static_cast<unsigned>(event->flags) & TEP_EVENT_FL_FAILED) == 0) {
        mark_symbols(format, event->print_fmt);
        for (const tep_print_arg* one = event->print_fmt.args; one != nullptr; one = one->next)
            add_names(format, one);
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

std::string tracefs_path(std::string_view name) {
    return fmt::format("{}/../{}", events_directory(), name);
}

bool can_write_kprobe_events() try {
    return bool(Fd(open(tracefs_path("kprobe_events").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)));
} catch (const Error&) {
    return false;
}

bool has_tracepoint(std::string name) try {
    std::ranges::replace(name, ':', '/');
    return is_directory(events_directory() + '/' + name);
} catch (const Error&) {
    return false;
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
