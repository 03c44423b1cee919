#include "output/pointer_formats.h"

#include "common/base/reader.h"
#include "common/base/text.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace probec {
namespace {

std::string hex_bytes(Bytes bytes, std::string_view separator) {
    return fmt::format("{:02x}", fmt::join(bytes, separator));
}

std::vector<u8> reversed_if(bool reverses, Bytes bytes) {
    return reverses ? std::vector(bytes.rbegin(), bytes.rend())
                    : std::vector(bytes.begin(), bytes.end());
}

// %pi4 and %pi6 are the forms with leading zeros and without colons.
std::string ip_text(std::string_view letters, Bytes bytes) {
    const bool is_plain = letters[1] == 'i';
    if (bytes.size() == 4)
        return fmt::format("{:0{}}",
                           fmt::join(reversed_if(letters.find_first_of("hl") != npos, bytes), "."),
                           is_plain ? 3 : 1);
    if (char text[INET6_ADDRSTRLEN]; letters.find('c') != npos)
        return inet_ntop(AF_INET6, bytes.data(), text, sizeof text);
    std::string text;
    for (size_t at = 0; at < bytes.size(); at += 2)
        text += (at != 0 && !is_plain ? ":" : "") + hex_bytes(bytes.subspan(at, 2), "");
    return text;
}

std::string socket_address_text(std::string_view letters, Bytes bytes) {
    const auto family = Reader(bytes, "an address").read<u16>();
    if (family != AF_INET && family != AF_INET6)
        return "(einval)";
    std::string host =
        ip_text(letters, family == AF_INET ? bytes.subspan(4, 4) : bytes.subspan(8, 16));
    if (letters.find('p', 1) == npos)
        return host;
    return fmt::format(fmt::runtime(family == AF_INET ? "{}:{}" : "[{}]:{}"), host,
                       bytes[2] << 8 | bytes[3]);
}

std::string uuid_text(std::string_view letters, Bytes bytes) {
    const bool is_little_endian = letters.ends_with('l') || letters.ends_with('L');
    std::vector<std::string> groups;
    for (const size_t size : {4U, 2U, 2U, 2U, 6U}) {
        groups.push_back(
            hex_bytes(reversed_if(is_little_endian && groups.size() < 3, bytes.first(size)), ""));
        bytes = bytes.subspan(size);
    }
    std::string text = join(groups, "-");
    if (letters.ends_with('B') || letters.ends_with('L'))
        std::ranges::transform(text, text.begin(),
                               [](char c) { return static_cast<char>(std::toupper(c)); });
    return text;
}

std::string kernel_flags_text(char kind, u64 value, const MessageNames& names) {
    const std::string table = kind == 'g'   ? "gfpflag_names"
                              : kind == 'p' ? "pageflag_names"
                                            : "vmaflag_names";
    const std::vector<Enumerator> known =
        names.flags ? names.flags(table) : std::vector<Enumerator>{};
    if (kind != 'p')
        return flags_text(value, known);
    // The upper bits of a page's flags are its node, zone and the like.
    u64 named = 0;
    for (const Enumerator& flag : known)
        named |= flag.value;
    return fmt::format("{:#x}({})", value, flags_text(value & named, known));
}

} // namespace

std::string flags_text(u64 value, const std::vector<Enumerator>& names) {
    std::vector<std::string> parts;
    for (const Enumerator& flag : names)
        if (flag.value != 0 && (value & flag.value) == flag.value) {
            parts.push_back(flag.name);
            value &= ~flag.value;
        }
    if (value != 0)
        parts.push_back(fmt::format("{:#x}", value));
    return join(parts, "|");
}

std::string pointee_text(const Conversion& conversion, Bytes bytes, const MessageNames& names) {
    const std::string_view letters = conversion.letters;
    const char option = letters.back();
    switch (letters[1]) {
    case 'h':
        return hex_bytes(bytes, option == 'C'   ? ":"
                                : option == 'D' ? "-"
                                : option == 'N' ? ""
                                                : " ");
    case 'M': return hex_bytes(reversed_if(option == 'R', bytes), option == 'F' ? "-" : ":");
    case 'm': return hex_bytes(reversed_if(option == 'R', bytes), "");
    case 'U': return uuid_text(letters, bytes);
    case 'a': return fmt::format("{:#018x}", Reader(bytes, "an address").read<u64>());
    case 'G': return kernel_flags_text(option, Reader(bytes, "flags").number(bytes.size()), names);
    default:
        return letters[2] == 'S' ? socket_address_text(letters, bytes) : ip_text(letters, bytes);
    }
}

} // namespace probec
