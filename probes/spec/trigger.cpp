// Parses sections that name no address: tracepoints, libbpf's, tail calls, BEGIN, END and interval.

#include "common/arch/arch.h"
#include "probes/spec/spec.h"

#include "common/base/text.h"
#include <fmt/core.h>

namespace probec {
namespace {

constexpr std::pair<std::string_view, Trigger::Kind> libbpf_sections[] = {
    {"kprobe", Trigger::Kind::Kprobe},
    {"kretprobe", Trigger::Kind::Kretprobe},
    {"ksyscall", Trigger::Kind::Kprobe},
    {"kretsyscall", Trigger::Kind::Kretprobe},
    {"tp", Trigger::Kind::Tracepoint},
    {"tracepoint", Trigger::Kind::Tracepoint},
    {"raw_tp", Trigger::Kind::RawTracepoint},
    {"raw_tracepoint", Trigger::Kind::RawTracepoint},
    {"tp_btf", Trigger::Kind::TypedTracepoint},
    {"fentry", Trigger::Kind::Fentry},
    {"fexit", Trigger::Kind::Fexit},
};

Trigger libbpf_trigger(std::string_view word, Span where) {
    const std::string_view prefix = word.substr(0, word.find('/'));
    const auto* known = std::ranges::find(libbpf_sections, prefix,
                                          &std::pair<std::string_view, Trigger::Kind>::first);
    if (known == std::end(libbpf_sections))
        fail_at({where.begin, prefix.size()},
                fmt::format("probec does not attach libbpf's '{}/' sections", prefix),
                prefix.starts_with('u') ? "probe a program as in SEC(\"exec=/bin/ls;name=main\")"
                                        : "it takes kprobe, kretprobe, ksyscall, kretsyscall, tp, "
                                          "raw_tp, tp_btf, fentry and fexit");
    Trigger trigger{known->second, std::string(word.substr(prefix.size() + 1)), 0, false};
    if (const size_t plus = trigger.name.find('+');
        plus != npos && trigger.kind == Trigger::Kind::Kprobe) {
        const auto offset = parse_number(trigger.name.substr(plus + 1));
        if (!offset)
            fail_at(where, "expected a byte offset after '+'", "for example: kprobe/vfs_read+12");
        trigger.number = *offset;
        trigger.name.resize(plus);
    }
    const size_t slash = trigger.name.find('/');
    if (trigger.name.empty() || (trigger.kind == Trigger::Kind::Tracepoint) == (slash == npos))
        fail_at(where, "this section does not say what to attach to",
                "write it as in kprobe/vfs_read or tp/sched/sched_switch");
    if (slash != npos)
        trigger.name[slash] = ':';
    if (prefix.ends_with("syscall"))
        trigger.name.insert(0, host_arch().kernel.syscall_prefix);
    return trigger;
}

Trigger interval_trigger(std::string_view period, Span where) {
    const auto nanoseconds = parse_duration(period);
    if (!nanoseconds || *nanoseconds < 1'000'000)
        fail_at(where, "expected a period of at least 1ms", "for example: interval:500ms");
    return {Trigger::Kind::Interval, "interval:" + std::string(period), *nanoseconds, false};
}

// On the command line, `func:12` is a line, not a tracepoint.
bool names_tracepoint(std::string_view word, SpecSource source) {
    const auto parts = split(word, ':');
    const auto is_name = [](std::string_view part) {
        return !part.empty() && std::ranges::all_of(part, [](char c) {
            return is_word(c) || std::string_view("*?[]-").find(c) != npos;
        });
    };
    return parts.size() == 2 && std::ranges::all_of(parts, is_name) &&
           (source == SpecSource::Section || !parse_number(parts[1]));
}

} // namespace

std::optional<Trigger> parse_trigger(std::string_view text, Span where, SpecSource source) {
    const std::string_view word = text.substr(where.begin, where.size);
    if (source != SpecSource::CommandLine) {
        if (word == "BEGIN" || word == "END")
            return Trigger{word == "END" ? Trigger::Kind::End : Trigger::Kind::Begin,
                           std::string(word), 0, false};
        if (word.starts_with("interval:"))
            return interval_trigger(word.substr(word.find(':') + 1), where);
    }
    if (source == SpecSource::Section) {
        if (word.starts_with('!'))
            return Trigger{Trigger::Kind::TailCall, std::string(word.substr(1)), 0, false};
        if (const size_t slash = word.find('/'); slash != npos && word.find_first_of(".:") > slash)
            return libbpf_trigger(word, where);
    }
    if (names_tracepoint(word, source))
        return Trigger{Trigger::Kind::Tracepoint, std::string(word)};
    return std::nullopt;
}

} // namespace probec
