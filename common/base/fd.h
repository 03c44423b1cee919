#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

namespace probec {

// Owns a file descriptor. A negative number means none.
class Fd {
public:
    Fd() = default;
    explicit Fd(int number) : number_(number) {}
    Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    Fd(const Fd&) = delete;
    Fd& operator=(const Fd&) = delete;
    ~Fd() {
        if (number_ >= 0)
            close(number_);
    }

    [[nodiscard]] int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }

private:
    int number_ = -1;
};

template <auto Release>
struct Releaser {
    void operator()(auto* handle) const { Release(handle); }
};

// Owns a C library's handle: Handle<Elf, elf_end>.
template <typename T, auto Release>
using Handle = std::unique_ptr<T, Releaser<Release>>;

} // namespace probec
