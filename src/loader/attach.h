#pragma once

#include "base/fd.h"
#include "model/site.h"

namespace probec {

// Where the kernel and its modules are in memory.
class AddressBook {
public:
    [[nodiscard]] std::optional<u64> find(const Target& target, const Anchored& place);
    // As `find`, but an address that cannot be known is an Error.
    u64 require(const Target& target, const Anchored& place);
    // The kernel proper, for a module's references into it.
    void set_kernel(const Target& kernel) { linked_text_ = kernel.text_address; }

private:
    u64 linked_text_ = 0;
    std::optional<std::optional<u64>> running_text_;
};

struct Attachment {
    Fd link;
    int error = 0;
};

// Through the kprobe or uprobe PMU, so that closing the link, or dying, removes the probe.
Attachment attach(const Target& target, const Anchored& place, bool as_return_probe,
                  AddressBook& addresses, int program, u64 cookie);

// For any hook that is attached, but not to an address.
Attachment attach(const Hook& hook, int program, u64 cookie);

} // namespace probec
