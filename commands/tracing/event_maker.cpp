#include "commands/tracing/event_maker.h"

#include "common/base/reader.h"
#include "output/decode.h"
#include "output/printk.h"

namespace probec {
namespace {

std::vector<u64> take_chain(Reader& reader, u64 room, i32 bytes) {
    Reader words(reader.take(room * sizeof(u64)), "an event");
    std::vector<u64> chain(static_cast<size_t>(std::max(bytes, 0)) / sizeof(u64));
    for (u64& address : chain)
        address = words.read<u64>();
    return chain;
}

// At a function's entry and its return instructions, it has no frame record that leads to its
// caller.
bool has_caller_in_link_register(const Site& site) {
    constexpr u64 past_patchable_nops = 12;
    return host_arch().pushed_by_call == 0 && site.target->kind != Target::Kind::Program &&
           !site.inlined && !site.is_at_call && site.offset <= past_patchable_nops;
}

} // namespace

EventMaker::EventMaker(const Plan& plan, Resolver& resolver, AddressBook& addresses,
                       const std::vector<Channel>& channels,
                       const std::vector<std::string>& event_types)
    : plan_(plan), resolver_(resolver), addresses_(addresses), symbolizer_(resolver, tasks_),
      script_records_(channels, event_types) {
    for (const Channel& channel : channels)
        channels_.push_back({channel.name});
}

void EventMaker::follow_tasks(bool with_mappings) {
    with_mappings_ = with_mappings;
    tasks_.read_proc(with_mappings);
}

void EventMaker::apply_task_record(Bytes record) {
    if (Reader(record, "a record of perf's").read<perf_event_header>().type != PERF_RECORD_LOST) {
        tasks_.apply(record);
        return;
    }
    lost_task_records_ = true;
    reread_tasks();
}

void EventMaker::reread_tasks() {
    tasks_.read_proc(with_mappings_); // stale entries would give wrong names
}

const Origin& EventMaker::origin_of(u32 site) {
    const auto [known, is_new] = origins_.try_emplace(site);
    if (is_new) {
        const PlannedSite& planned = plan_.sites.at(site);
        const Site& own = planned.site;
        known->second = {plan_.event_name(planned), plan_.probes[planned.probe].probe.group,
                         site_name(own), own.doubt, own.address};
        if (own.trigger.is_address() && own.target->kind != Target::Kind::Program)
            known->second.address =
                addresses_.find(*own.target, own.attach_at).value_or(own.address);
    }
    return known->second;
}

void EventMaker::name_code(Value& value, u32 pid) {
    for_each_leaf(value, [&](Value& leaf) {
        if (auto* pointer = std::get_if<Value::Pointer>(&leaf.is);
            pointer != nullptr && pointer->to_code && pointer->address != 0)
            pointer->symbol = symbolizer_.name(pid, pointer->address);
    });
}

CallStack EventMaker::stack(const probec_record& header, Bytes rest) {
    Reader reader(rest, "an event");
    const auto head = reader.seek(rest.size() - header.stack_bytes).read<probec_stack>();
    std::vector<u64> kernel = take_chain(reader, head.frames, head.kernel_bytes);
    UserStack user{{reinterpret_cast<const u8*>(head.registers), sizeof head.registers},
                   head.copied_from};
    user.chain = take_chain(reader, head.frames, head.user_bytes);
    user.copy = reader.take(head.copied);
    // A watchpoint fires after the instruction that wrote, whose last byte has the right line.
    if (header.kind == PROBEC_RECORD_WRITE && !kernel.empty())
        kernel[0]--;
    if (const Site* site = header.kind != PROBEC_RECORD_CALL && header.kind != PROBEC_RECORD_WRITE
                               ? &plan_.sites.at(header.site).site
                               : nullptr;
        site != nullptr && !kernel.empty() && site->trigger.is_address() &&
        !site->needs_breakpoint &&
        (!site->at_return || !site->exits.empty() || header.kind == PROBEC_RECORD_ENTRY)) {
        kernel[0] -= host_arch().kernel.kprobe_pc_skew;
        if (has_caller_in_link_register(*site))
            kernel.insert(kernel.begin() + 1, head.registers[PROBEC_REGISTER_WORDS - 1] |
                                                  ~u64{0} << host_arch().return_address_bits);
    }
    return symbolizer_.stack(kernel, header.pid, user, head.frames);
}

Event EventMaker::message(const probec_record& header, Bytes rest) {
    static const Origin printk{"printk"};
    static const Origin printf{"printf"};
    const u64 flags = header.kind == PROBEC_RECORD_MESSAGE ? message_flags(rest) : 0;
    const bool has_site = (flags & PROBEC_MESSAGE_HAS_SITE) != 0;
    const bool is_line =
        header.kind == PROBEC_RECORD_PRINTK || (flags & PROBEC_MESSAGE_IS_LINE) != 0;
    const MessageNames names{[&](u64 address) { return symbolizer_.name(header.pid, address); },
                             [&](const std::string& table) -> const std::vector<Enumerator>& {
                                 return resolver_.flag_names(table);
                             },
                             has_site ? plan_.sites.at(header.site).site.function : ""};
    Event event = event_from(header, is_line ? Event::Kind::Printk : Event::Kind::Printf,
                             has_site  ? origin_of(header.site)
                             : is_line ? printk
                                       : printf);
    const auto format = header.kind == PROBEC_RECORD_PRINTK   ? format_printk
                        : header.kind == PROBEC_RECORD_PRINTF ? format_printf
                                                              : format_site_message;
    event.arguments.push_back({"message", {Value::Text{format(rest, names)}}});
    if (header.stack_bytes != 0)
        event.stack = stack(header, rest);
    return event;
}

Event EventMaker::make(const probec_record& header, Bytes rest) {
    if (header.kind == PROBEC_RECORD_OUTPUT || header.kind == PROBEC_RECORD_RING) {
        Event event = event_from(header, Event::Kind::Output, channels_.at(header.site));
        event.comm = header.kind == PROBEC_RECORD_OUTPUT ? tasks_.name_of(header.tid) : "?";
        event.arguments = script_records_.decode(header.site, rest);
        return event;
    }
    if (header.kind != PROBEC_RECORD_HIT)
        return message(header, rest);
    const PlannedSite& planned = plan_.sites.at(header.site);
    Event event = event_from(header, Event::Kind::Hit, origin_of(header.site));
    event.arguments = decode_arguments(rest, planned.site, planned.layout);
    if (plan_.probes[planned.probe].probe.has_glob)
        event.details.push_back({"function", word(planned.site.function)});
    for (NamedValue& argument : event.arguments)
        name_code(argument.value, header.pid);
    if (header.stack_bytes != 0)
        event.stack = stack(header, rest);
    return event;
}

} // namespace probec
