#include "commands/trace/decode_number.h"

#include "commands/trace/constants.h"
#include "common/base/reader.h"
#include "common/base/text.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <linux/netlink.h>
#include <sys/stat.h>

#include <unordered_map>

namespace probec {
namespace {

const Constant* constants_of(std::string_view set) {
    static const auto sets = [] {
        std::unordered_map<std::string_view, const Constant*> all;
        for (const ConstantSet* list : {kernel_constants, socket_constants})
            for (; list->name != nullptr; list++)
                all[list->name] = list->constants;
        return all;
    }();
    return sets.at(set);
}

Value mode_value(u64 bits) {
    const std::string permissions = fmt::format("0{:03o}", bits & 07777);
    const u64 type = bits & S_IFMT;
    return formatted(type != 0 ? to_text(named_value("file_type", type)) + '|' + permissions
                               : permissions,
                     {bits & 0xffff});
}

Value internet_address(int family, Bytes bytes) {
    char text[INET6_ADDRSTRLEN];
    return word(inet_ntop(family, bytes.data(), text, sizeof text));
}

void add_address_fields(Value::Members& fields, u16 family, Reader& reader) {
    if (family == AF_INET && reader.left() >= 6) {
        fields.push_back({"port", {u64{ntohs(reader.read<u16>())}}});
        fields.push_back({"addr", internet_address(family, reader.take(4))});
    } else if (family == AF_INET6 && reader.left() >= 22) {
        fields.push_back({"port", {u64{ntohs(reader.read<u16>())}}});
        const u64 flow = ntohl(reader.read<u32>());
        fields.push_back({"addr", internet_address(family, reader.take(16))});
        const u64 scope = reader.left() >= 4 ? reader.read<u32>() : 0;
        for (const auto& [name, value] :
             {std::pair("flowinfo", flow), std::pair("scope_id", scope)})
            if (value != 0)
                fields.push_back({name, {value}});
    } else if (family == AF_NETLINK && reader.left() >= 10) {
        fields.push_back({"pid", {u64{reader.seek(offsetof(sockaddr_nl, nl_pid)).read<u32>()}}});
        fields.push_back({"groups", {Value::Hex{reader.read<u32>()}}});
    } else if (!reader.done()) {
        const std::string_view rest = text_of(reader.take(reader.left()));
        if (family != AF_UNIX)
            fields.push_back({"data", {Value::Text{std::string(rest)}}});
        else if (rest[0] == '\0')
            fields.push_back({"abstract", {Value::Text{std::string(rest.substr(1))}}});
        else
            fields.push_back({"path", {Value::Text{std::string(rest.substr(0, rest.find('\0')))}}});
    }
}

} // namespace

Value named_value(std::string_view set, const ValueType& type, u64 bits) {
    const u64 all = extend_bits(bits, type.bits, false);
    u64 left = all;
    bool has_flags = false;
    std::string text;
    for (const Constant* known = constants_of(set); known->name != nullptr; known++) {
        has_flags |= known->mask != ~u64{0};
        if ((all & known->mask) != known->value || (left & known->value) != known->value)
            continue;
        text += text.empty() ? "" : "|";
        text += known->name;
        left &= ~known->value;
    }
    if (text.empty() && (all == 0 || (!has_flags && set != "ioctl")))
        return scalar_value(type, extend_bits(bits, type.bits, type.is_signed));
    if (left != 0)
        text += fmt::format("{}{:#x}", text.empty() ? "" : "|", left);
    return word(std::move(text));
}

Value named_value(std::string_view set, u64 bits) {
    static const ValueType plain_int{ValueType::Kind::Integer, "int", 4, 32, true};
    return named_value(set, plain_int, bits);
}

Value number_value(const Rule& rule, const ValueType& type, u64 bits) {
    constexpr i32 working_directory = -100;
    switch (rule.shape) {
    case Shape::Descriptor:
        if (static_cast<i32>(bits) == working_directory)
            return formatted("CWD", {i64{working_directory}});
        [[fallthrough]];
    case Shape::Int: return {i64{static_cast<i32>(bits)}};
    case Shape::Hex: return {Value::Pointer{extend_bits(bits, type.bits, false)}};
    case Shape::Mode: return mode_value(bits);
    case Shape::Named: return named_value(rule.detail, type, bits);
    default: return scalar_value(type, extend_bits(bits, type.bits, type.is_signed));
    }
}

Value signals_value(u64 mask) {
    Value::Elements signals;
    Value::Elements others;
    for (u64 number = 1; number <= 64; number++)
        ((mask >> (number - 1) & 1) != 0 ? signals : others)
            .push_back(named_value("signal", number));
    if (signals.size() <= 2 * others.size())
        return {std::move(signals)};
    return formatted('~' + to_text({std::move(others)}), {std::move(signals)});
}

Value socket_address_value(Bytes address) {
    Reader reader(address, "an event");
    if (reader.left() < sizeof(u16))
        return {Value::Text{std::string(text_of(address))}};
    const auto family = reader.read<u16>();
    Value::Members fields{{"family", named_value("family", family)}};
    add_address_fields(fields, family, reader);
    std::string text = "{ .";
    append_text(text, fields);
    return formatted(text + " }", {std::move(fields)});
}

} // namespace probec
