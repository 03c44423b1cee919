#pragma once

#include "common/base/ints.h"

#include <cstring>
#include <type_traits>

namespace probec {

// A bounds-checked reader of untrusted little-endian data. Reading past the end throws an Error
// that names `what`, which must outlive the reader.
class Reader {
public:
    Reader(Bytes bytes, std::string_view what) : bytes_(bytes), what_(what) {}

    [[nodiscard]] bool done() const { return at_ == bytes_.size(); }
    [[nodiscard]] size_t offset() const { return at_; }
    [[nodiscard]] size_t left() const { return bytes_.size() - at_; }

    Reader& seek(u64 offset) {
        if (offset > bytes_.size())
            damaged();
        at_ = offset;
        return *this;
    }

    Bytes take(u64 size) {
        if (size > left())
            damaged();
        at_ += size;
        return bytes_.subspan(at_ - size, size);
    }

    template <typename T>
        requires std::is_trivially_copyable_v<T>
    T read() {
        T value;
        std::memcpy(&value, take(sizeof value).data(), sizeof value);
        return value;
    }

    u8 byte() { return take(1)[0]; }
    // An unsigned number of up to eight bytes.
    u64 number(size_t size);
    u64 uleb() { return at_ < bytes_.size() && bytes_[at_] < 0x80 ? bytes_[at_++] : long_uleb(); }
    i64 sleb();
    std::string_view c_string();

    [[noreturn]] void damaged() const;

private:
    u64 long_uleb();

    Bytes bytes_;
    std::string_view what_;
    size_t at_ = 0;
};

} // namespace probec
