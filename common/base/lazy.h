#pragma once

#include <functional>
#include <optional>
#include <utility>

namespace probec {

// A value that is computed on first use. Not thread-safe.
template <typename T>
class Lazy {
public:
    Lazy() : make_([] { return T{}; }) {}
    explicit Lazy(std::function<T()> make) : make_(std::move(make)) {}

    T& operator*() const {
        if (!value_)
            value_.emplace(make_());
        return *value_;
    }
    T* operator->() const { return &**this; }
    [[nodiscard]] bool made() const { return value_.has_value(); }

private:
    std::function<T()> make_;
    mutable std::optional<T> value_;
};

} // namespace probec
