#include "common/base/reader.h"

#include "common/base/error.h"

#include <fmt/core.h>

namespace probec {

u64 Reader::number(size_t size) {
    u64 value = 0;
    if (size > sizeof value)
        damaged();
    if (size != 0)
        std::memcpy(&value, take(size).data(), size);
    return value;
}

u64 Reader::long_uleb() {
    u64 value = 0;
    for (u64 shift = 0;; shift += 7) {
        const u8 part = byte();
        if (shift < 64)
            value |= u64{part & 0x7fU} << shift;
        if (part < 0x80)
            return value;
    }
}

i64 Reader::sleb() {
    const size_t start = at_;
    const u64 value = uleb();
    return static_cast<i64>(extend_bits(value, (at_ - start) * 7, true));
}

std::string_view Reader::c_string() {
    const size_t size = text_of(bytes_.subspan(at_)).find('\0');
    if (size == std::string_view::npos)
        damaged();
    return text_of(take(size + 1).first(size));
}

void Reader::damaged() const {
    fail(fmt::format("{} is damaged or cut short at byte {}", what_, at_),
         "rebuild or reinstall the file that holds it");
}

} // namespace probec
