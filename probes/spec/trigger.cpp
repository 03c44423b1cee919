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
    {"perf_event", Trigger::Kind::PerfEvent},
    {"kprobe.multi", Trigger::Kind::KprobeMulti},
    {"kretprobe.multi", Trigger::Kind::KretprobeMulti},
    {"uprobe", Trigger::Kind::Uprobe},
    {"uretprobe", Trigger::Kind::Uretprobe},
    {"usdt", Trigger::Kind::Usdt},
};

constexpr const char* other_sections =
    "tc tcx netkit classifier action xdp socket sockops sk_skb sk_msg sk_lookup sk_reuseport "
    "cgroup "
    "cgroup_skb lwt_in lwt_out lwt_xmit lwt_seg6local flow_dissector netfilter lirc_mode2 lsm "
    "lsm_cgroup fmod_ret freplace struct_ops iter syscall";

std::optional<Trigger::Kind> libbpf_kind(std::string_view prefix) {
    const auto* known = std::ranges::find(libbpf_sections, prefix,
                                          &std::pair<std::string_view, Trigger::Kind>::first);
    return known != std::end(libbpf_sections) ? std::optional(known->second) : std::nullopt;
}

bool is_not_for_tracing(std::string_view prefix) {
    return std::ranges::count(words(other_sections), prefix.substr(0, prefix.find('.'))) != 0;
}

// Moves the number after the name's last `separator`, if it has one, to the trigger's `number`.
void take_number(Trigger& trigger, char separator, Span where, const char* what,
                 const char* example) {
    const size_t at = trigger.name.rfind(separator);
    if (at == npos)
        return;
    const auto number = parse_number(trigger.name.substr(at + 1));
    if (!number)
        fail_at(where, fmt::format("expected {} after '{}'", what, separator), example);
    trigger.number = *number;
    trigger.name.resize(at);
}

// The name is empty if the section leaves it to its loader.
Trigger libbpf_trigger(std::string_view word, Span where) {
    using enum Trigger::Kind;
    const std::string_view prefix = word.substr(0, word.find('/'));
    const auto kind = libbpf_kind(prefix);
    if (!kind && is_not_for_tracing(prefix))
        fail_at(
            {where.begin, prefix.size()},
            fmt::format("a '{}' program is not a probe, and probec attaches only probes", prefix),
            "load it with its own loader or bpftool, or leave it out with --skip");
    if (!kind)
        fail_at(
            {where.begin, prefix.size()},
            fmt::format("probec does not attach libbpf's '{}/' sections", prefix),
            "it takes kprobe, kretprobe, their .multi forms, ksyscall, kretsyscall, tp, raw_tp, "
            "tp_btf, fentry, fexit, uprobe, uretprobe, usdt and perf_event");
    Trigger trigger{*kind, std::string(word.substr(std::min(prefix.size() + 1, word.size()))), 0,
                    false};
    if (trigger.name.empty())
        return trigger;
    if (kind == Kprobe)
        take_number(trigger, '+', where, "a byte offset", "for example: kprobe/vfs_read+12");
    if (kind == PerfEvent)
        take_number(trigger, ':', where, "a rate in Hz", "for example: cpu-clock:99");
    const size_t slash =
        kind >= Uprobe ? npos : trigger.name.find_first_of(kind == Tracepoint ? "/:" : "/");
    if (trigger.name.empty() || (kind == Tracepoint) == (slash == npos))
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
           !parts[0].ends_with("[abi") &&
           (source == SpecSource::Section || !parse_number(parts[1]));
}

} // namespace

std::optional<std::string> retargeted(std::string_view section, std::string_view point) {
    const std::string_view prefix = section.substr(0, section.find('/'));
    if (!libbpf_kind(prefix))
        return std::nullopt;
    const bool has_own_prefix =
        point.find('/') != npos && libbpf_kind(point.substr(0, point.find('/')));
    return has_own_prefix ? std::string(point) : fmt::format("{}/{}", prefix, point);
}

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
        if (const size_t slash = word.find('/');
            (slash != npos && word.find_first_of(".:") > slash) ||
            libbpf_kind(word.substr(0, slash)) || is_not_for_tracing(word.substr(0, slash)))
            return libbpf_trigger(word, where);
    }
    if (names_tracepoint(word, source))
        return Trigger{Trigger::Kind::Tracepoint, std::string(word)};
    return std::nullopt;
}

} // namespace probec
