#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

namespace probec {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using Bytes = std::span<const u8>;

inline Bytes bytes_of(std::string_view text) {
    return {reinterpret_cast<const u8*>(text.data()), text.size()};
}

inline std::string_view text_of(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

constexpr u64 round_up(u64 value, u64 unit) {
    return (value + unit - 1) / unit * unit;
}

// Sign- or zero-extends the low `bits` of `value` to 64 bits.
constexpr u64 extend_bits(u64 value, u64 bits, bool is_signed) {
    if (bits >= 64)
        return value;
    if (bits == 0)
        return 0;
    const u64 high = value << (64 - bits);
    return is_signed ? static_cast<u64>(static_cast<i64>(high) >> (64 - bits))
                     : high >> (64 - bits);
}

// The half-open address range [begin, end).
struct Range {
    u64 begin = 0;
    u64 end = 0;
    [[nodiscard]] bool contains(u64 address) const { return begin <= address && address < end; }
};

} // namespace probec
