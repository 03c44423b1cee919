#include "commands/tracing/terms.h"

#include "common/base/text.h"
#include "common/model/limits.h"
#include "compiler/object/source_map.h"
#include "loader/perf_event.h"
#include "probes/spec/cursor.h"

#include <fmt/core.h>

namespace probec {
namespace {

constexpr const char* map_form = "write map:NAME.value[0,3...5]=1 or map:NAME.event=EVENT";

std::vector<Range> parse_indexes(Cursor& cursor) {
    std::vector<Range> ranges;
    if (!cursor.accept("[") || cursor.accept("all]"))
        return ranges;
    do {
        const size_t begin = cursor.at();
        const u64 first = cursor.number("an index", map_form);
        const u64 last = cursor.accept("...") ? cursor.number("an index", map_form) : first;
        if (last < first || last > ~u32{0})
            fail_at(cursor.since(begin), "this is no range of indexes", "write it as in 3...5");
        ranges.push_back({first, last + 1});
    } while (cursor.accept(","));
    if (!cursor.accept("]"))
        cursor.fail("expected ']'", map_form);
    return ranges;
}

MapTerm parse_map_term(Cursor& cursor) {
    const std::string_view start = cursor.rest();
    MapTerm term{.map = std::string(cursor.word())};
    const bool is_event = cursor.accept(".event");
    if (term.map.empty() || (!is_event && !cursor.accept(".value")))
        cursor.fail("expected a map's name, and '.value' or '.event'", map_form);
    term.indexes = parse_indexes(cursor);
    if (!cursor.accept("="))
        cursor.fail("expected '='", map_form);
    if (is_event)
        term.event = cursor.take_while([](char c) { return c != ','; });
    else if (cursor.accept("-"))
        term.value = -cursor.number("a number", map_form);
    else
        term.value = cursor.number("a number", map_form);
    if (is_event && term.event.empty())
        cursor.fail("expected an event", map_form);
    term.text = "map:" + std::string(start.substr(0, start.size() - cursor.rest().size()));
    return term;
}

u64 number_up_to(Cursor& cursor, u64 most) {
    if (!cursor.accept("="))
        cursor.fail("expected '=' and a number", "for example: max-stack=8");
    const size_t begin = cursor.at();
    const u64 number = cursor.number("a number", "for example: max-stack=8");
    if (number > most)
        fail_at(cursor.since(begin), fmt::format("this can be at most {}", most), "lower it");
    return number;
}

void parse_call_graph(Cursor& cursor, StackOptions& stacks) {
    cursor.accept("=");
    if (cursor.accept_word("no")) {
        stacks.frames = 0;
        return;
    }
    if (cursor.accept_word("fp"))
        stacks.copy_bytes = 0;
    else if (!cursor.accept_word("dwarf"))
        cursor.fail("expected fp, dwarf or no", "dwarf needs no frame pointers");
    stacks.frames = stacks.frames != 0 ? stacks.frames : limits::stack_frames;
}

void parse_term(Cursor& cursor, TraceOptions& options, std::string* event_name) {
    constexpr u64 events_kept = 10000;
    const size_t begin = cursor.at();
    if (cursor.accept("map:")) {
        options.map_terms.push_back(parse_map_term(cursor));
        return;
    }
    const std::string_view key = cursor.take_while([](char c) { return is_word(c) || c == '-'; });
    if (key == "max-stack")
        options.stacks.frames = static_cast<u32>(number_up_to(cursor, limits::stack_frames));
    else if (key == "stack-size")
        options.stacks.copy_bytes =
            static_cast<u32>(number_up_to(cursor, limits::user_stack_bytes));
    else if (key == "call-graph")
        parse_call_graph(cursor, options.stacks);
    else if (key == "nr")
        options.output.max_per_probe = number_up_to(cursor, ~u64{0});
    else if (key == "inherit" || key == "no-inherit") // ignored on a named perf event
        options.follows_children =
            event_name != nullptr ? options.follows_children : key == "inherit";
    else if (key == "overwrite" || key == "no-overwrite")
        options.output.keep_last = key == "overwrite" ? events_kept : 0;
    else if (key == "name" && event_name != nullptr && cursor.accept("="))
        *event_name = cursor.take_while([](char c) { return c != ','; });
    else
        fail_at(cursor.since(begin), fmt::format("'{}' is not a term that a probe takes", key),
                "the terms are map:, max-stack, call-graph, stack-size, nr, inherit and overwrite");
}

void parse_terms(const std::string& text, Span where, TraceOptions& options,
                 std::string* event_name) {
    try {
        for (Cursor cursor(text, where); !cursor.done();) {
            parse_term(cursor, options, event_name);
            if (!cursor.accept(",") && !cursor.done())
                cursor.fail("expected ',' before the next term", "write no spaces between terms");
            cursor.skip_space();
        }
    } catch (Error& error) {
        error.diagnostic.position = position_in_text(text, error.diagnostic.span.value_or(Span{}));
        throw;
    }
}

std::string_view without_terms(std::string_view event) {
    return event.ends_with('/') && event.size() > 1
               ? event.substr(0, event.rfind('/', event.size() - 2))
               : event;
}

std::string strip_terms(const std::string& event, TraceOptions& options, std::string* event_name) {
    const std::string_view bare = without_terms(event);
    if (bare.size() != event.size())
        parse_terms(event, {bare.size() + 1, event.size() - bare.size() - 2}, options, event_name);
    return std::string(bare);
}

bool names_tracepoint(std::string_view event) {
    return std::ranges::count(event, ':') == 1 && event.find_first_of(" \t=;@%/.") == npos;
}

// A bare name such as `cs` could be a function. It is a perf event if a `.event=` term uses it.
bool names_perf_event(std::string_view event, const std::string& everything) {
    const std::string_view bare = without_terms(event);
    return perf_event_named(bare) && (bare.size() != event.size() || bare.find('-') != npos ||
                                      (everything.find(".event") != npos &&
                                       everything.find(fmt::format("={}", bare)) != npos));
}

} // namespace

void apply_terms(std::string_view terms, TraceOptions& options) {
    parse_terms(std::string(terms), {0, terms.size()}, options, nullptr);
}

bool names_script(std::string_view event) {
    const std::string_view bare = without_terms(event);
    return (bare.ends_with(".c") || bare.ends_with(".o")) &&
           (is_file(std::string(bare)) || bare.find_first_of("@=;") == npos);
}

std::vector<std::string> split_events(std::string_view list) {
    std::vector<std::string> events(1);
    bool in_terms = false;
    for (const char c : list) {
        const std::string& last = events.back();
        if (c == '/')
            in_terms = !in_terms && (last.ends_with(".c") || last.ends_with(".o") ||
                                     names_tracepoint(last) || perf_event_named(last));
        if (c == ',' && !in_terms && std::ranges::count(last, '[') == std::ranges::count(last, ']'))
            events.emplace_back();
        else
            events.back() += c;
    }
    return events;
}

void take_terms(ScriptOptions& script, TraceOptions& options) {
    const std::string everything = script.input + ' ' + join(script.specs, " ");
    const auto is_perfs = [&](const std::string& event) {
        return names_script(event) || names_tracepoint(without_terms(event)) ||
               names_perf_event(event, everything);
    };
    if (names_script(script.input))
        script.input = strip_terms(script.input, options, nullptr);
    for (const std::string& list : std::exchange(script.specs, {})) {
        const std::vector<std::string> events = split_events(list);
        if (!std::ranges::all_of(events, is_perfs)) {
            script.specs.push_back(list);
            continue;
        }
        for (const std::string& event : events) {
            std::string name;
            const bool is_named = names_perf_event(event, everything);
            std::string bare = strip_terms(event, options, is_named ? &name : nullptr);
            if (is_named)
                options.event_names[name.empty() ? bare : name] = bare;
            else if (!names_script(event))
                script.specs.push_back(std::move(bare));
            else if (!std::exchange(script.input, bare).empty())
                fail("-e takes one script", "name several as in 'probec run a.c b.c'");
        }
    }
    for (const auto& [name, event] : options.event_names)
        if (std::ranges::count(options.map_terms, name, &MapTerm::event) == 0)
            fail(fmt::format("probec does not sample '{}', and no map is given it", name),
                 fmt::format("pass it to a script as in script.c/map:NAME.event={}/", name));
}

} // namespace probec
