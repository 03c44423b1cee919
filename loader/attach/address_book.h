#pragma once

#include "common/model/site.h"
#include <optional>

namespace probec {

// Where the kernel and its modules are in memory.
class AddressBook {
public:
    [[nodiscard]] std::optional<u64> find(const Target& target, const RelativeAddress& address);
    // As `find`, but an address that cannot be known is an Error.
    u64 require(const Target& target, const RelativeAddress& address);
    // The kernel proper, for a module's references into it.
    void set_kernel(const Target& kernel) { linked_text_ = kernel.text_address; }

private:
    u64 linked_text_ = 0;
    std::optional<std::optional<u64>> running_text_;
};

} // namespace probec
