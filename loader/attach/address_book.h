#pragma once

#include "common/model/site.h"
#include <optional>

namespace probec {

// Turns link-time and section-relative addresses into run-time ones, for the kernel and modules.
class AddressBook {
public:
    [[nodiscard]] std::optional<u64> find(const Target& target, const RelativeAddress& address);
    // As `find`, but throws an Error if the address is hidden or unknown.
    u64 require(const Target& target, const RelativeAddress& address);
    // Records vmlinux's link-time _text, from which the KASLR offset is worked out.
    void set_kernel(const Target& kernel) { linked_text_ = kernel.text_address; }

private:
    u64 linked_text_ = 0;
    std::optional<std::optional<u64>> running_text_;
};

} // namespace probec
