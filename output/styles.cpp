#include "output/styles.h"

#include "common/model/errno_names.h"
#include "output/pointer_formats.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "common/base/text.h"
#include <algorithm>

namespace probec {
namespace {

std::string error_name(u64 bits) {
    return -bits - 1 < u64{highest_errno} && !is_digit(errno_name(-bits)[0])
               ? '-' + errno_name(-bits)
               : "";
}

std::string mode_name(u64 mode) {
    constexpr const char* kinds[16] = {"",          "S_IFIFO|", "S_IFCHR|", "", "S_IFDIR|", "",
                                       "S_IFBLK|",  "",         "S_IFREG|", "", "S_IFLNK|", "",
                                       "S_IFSOCK|", "",         "",         ""};
    const std::string_view kind = kinds[mode >> 12 & 15];
    return fmt::format("{}{:#o}", kind, kind.empty() ? mode : mode & 07777);
}

// A __be32 is as often a sequence number as an address, so it gets both.
std::string big_endian_name(u64 bits, u64 size) {
    const auto word = static_cast<u32>(bits);
    if (size == 2)
        return fmt::format("ntohs {}", ntohs(static_cast<u16>(bits)));
    return fmt::format(
        "ntohl {}, {}", ntohl(word),
        to_text(ip_address_value({reinterpret_cast<const u8*>(&word), sizeof word})));
}

std::string name_of(const ValueType& type, u64 bits) {
    using enum ValueType::Style;
    switch (type.style) {
    case Flags: {
        const std::string text = flags_text(extend_bits(bits, type.bits, false), type.enumerators);
        return text.starts_with("0x") ? "" : text;
    }
    case Choice: {
        const auto named = std::ranges::find(type.enumerators, bits, &Enumerator::value);
        return named != type.enumerators.end() ? named->name : "";
    }
    case Errno: return error_name(extend_bits(bits, type.bits, true));
    case Mode: return bits != 0 ? mode_name(bits) : "";
    case Device: return bits != 0 ? fmt::format("{}:{}", bits >> 20, bits & 0xfffff) : "";
    case BigEndian: return bits != 0 ? big_endian_name(bits, type.size) : "";
    default: return "";
    }
}

Value with_name(Value plain, const std::string& name) {
    if (name.empty())
        return plain;
    std::string text = fmt::format("{} ({})", to_text(plain), name);
    return formatted(std::move(text), std::move(plain));
}

} // namespace

Value styled_value(const ValueType& type, u64 bits, Value plain) {
    return with_name(std::move(plain), name_of(type, bits));
}

Value ip_address_value(Bytes bytes) {
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(bytes.size() == 16 ? AF_INET6 : AF_INET, bytes.data(), text, sizeof text);
    return word(text);
}

void name_error_pointers(Value& value) {
    for_each_leaf(value, [](Value& leaf) {
        if (const auto* pointer = std::get_if<Value::Pointer>(&leaf.is);
            pointer != nullptr && -pointer->address - 1 < u64{highest_errno})
            leaf = with_name(leaf, error_name(pointer->address));
    });
}

} // namespace probec
