#include "commands/why/drops.h"

#include "commands/inspect/readings.h"
#include "commands/why/chain_values.h"
#include "common/base/text.h"
#include "output/decode.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/if_ether.h>

#include <algorithm>

namespace probec {
namespace {

// Room for an IPv4 header with all its options, and two ports.
constexpr const char* drop_spec =
    "skb:kfree_skb reason? location protocol "
    "begin=((struct sk_buff *)skbaddr)->network_header end=((struct sk_buff *)skbaddr)->tail "
    "packet=(((struct sk_buff *)skbaddr)->head + ((struct sk_buff "
    "*)skbaddr)->network_header):x8[64]";

Value address_text(int family, Bytes address) {
    char text[INET6_ADDRSTRLEN];
    return word(inet_ntop(family, address.data(), text, sizeof text));
}

class DropExplainer final : public Client {
public:
    DropExplainer(const Plan& plan, Resolver& resolver)
        : plan_(plan), symbolizer_(resolver, no_tasks_) {}

    void take(const probec_record& header, Bytes rest, EventMaker& maker,
              Printer& printer) override {
        const Readings readings(header, rest, plan_.sites.at(header.site), maker);
        std::vector<u8> packet;
        if (const auto* bytes = std::get_if<Value::Elements>(&readings.find("packet")->is))
            for (const Value& byte : *bytes)
                packet.push_back(static_cast<u8>(number_in(&byte).value_or(0)));
        const u64 end = readings.number("end");
        packet.resize(std::min(packet.size(), end - std::min(readings.number("begin"), end)));
        Event event = event_from(header, Event::Kind::Failure, origin_);
        event.arguments = describe_packet(readings.number("protocol"), packet);
        event.details = {{"reason", *readings.find("reason")}};
        std::ranges::move(explanation_values(place_of(readings.number("location")), {}),
                          std::back_inserter(event.details));
        if (header.stack_bytes != 0)
            event.stack = maker.stack(header, rest);
        printer.add(std::move(event));
    }

private:
    // `location` is where the function that freed the packet returns to.
    Explanation place_of(u64 location) {
        constexpr size_t most_frames = 16;
        Explanation made;
        for (const StackFrame& frame : symbolizer_.stack({location - 1}, 0, {}, most_frames))
            if (!frame.inlined || !made.chain.empty() || !frame.file.ends_with(".h"))
                made.chain.insert(
                    made.chain.begin(),
                    {.function = std::string(parse_symbol_name(frame.symbol).function),
                     .module = frame.object != "vmlinux" ? frame.object : "",
                     .file = frame.file,
                     .line = frame.line,
                     .is_inlined = frame.inlined});
        made.origin = made.chain.size() - 1;
        return made;
    }

    const Plan& plan_;
    TaskTable no_tasks_;
    Symbolizer symbolizer_;
    Origin origin_{"drop"};
};

} // namespace

Value::Members describe_packet(u64 type, Bytes packet) {
    constexpr std::pair<u8, const char*> names[] = {{IPPROTO_TCP, "TCP"},
                                                    {IPPROTO_UDP, "UDP"},
                                                    {IPPROTO_SCTP, "SCTP"},
                                                    {IPPROTO_ICMP, "ICMP"},
                                                    {IPPROTO_ICMPV6, "ICMPv6"}};
    const bool is_v4 = type == ETH_P_IP && packet.size() >= 20 && packet[0] >> 4 == 4;
    if (!is_v4 && (type != ETH_P_IPV6 || packet.size() < 40 || packet[0] >> 4 != 6))
        return {{"protocol", type == ETH_P_ARP ? word("ARP") : Value{Value::Hex{type}}}};
    const u8 protocol = packet[is_v4 ? 9 : 6];
    const size_t ports_at = is_v4 ? (packet[0] & 15U) * 4 : 40;
    const bool is_later_fragment = is_v4 && ((packet[6] & 0x1f) != 0 || packet[7] != 0);
    const auto* name = std::ranges::find(names, protocol, &std::pair<u8, const char*>::first);
    const bool has_ports = name < names + 3 && !is_later_fragment && packet.size() >= ports_at + 4;
    Value::Members fields{
        {"protocol", name != std::end(names) ? word(name->second) : Value{u64{protocol}}}};
    for (const size_t side : {0U, 1U}) {
        const std::string label = side == 0 ? "source" : "destination";
        fields.push_back({label, is_v4 ? address_text(AF_INET, packet.subspan(12 + (side * 4)))
                                       : address_text(AF_INET6, packet.subspan(8 + (side * 16)))});
        if (const size_t at = ports_at + (side * 2); has_ports)
            fields.push_back({label + "_port", {u64{packet[at]} << 8 | packet[at + 1]}});
    }
    return fields;
}

Script read_drops(const WhyOptions& options) {
    return read_script({.specs = {drop_spec}, .condition = options.condition});
}

std::unique_ptr<Client> drop_explainer(const Plan& plan, Resolver& resolver) {
    return std::make_unique<DropExplainer>(plan, resolver);
}

} // namespace probec
