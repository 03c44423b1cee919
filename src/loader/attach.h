#pragma once

#include "base/fd.h"
#include "model/site.h"

#include <linux/types.h>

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

// `flags` are those of model/cookie.h.
inline u64 cookie_for(size_t site, u32 flags) {
    return u64{flags} << PROBEC_COOKIE_SHIFT | site;
}

struct Attachment {
    Fd link;
    int error = 0;
};

// Through the kprobe or uprobe PMU, so that closing the link, or dying, removes the probe.
Attachment attach(const Target& target, const Anchored& place, bool as_return_probe,
                  AddressBook& addresses, int program, u64 cookie);

// For any hook that is attached, but not to an address.
Attachment attach(const Hook& hook, int program, u64 cookie);

// To the entries of the kernel's functions at `addresses`, all or none.
Attachment attach_many(std::span<const unsigned long> addresses, std::span<const __u64> cookies,
                       int program);

// The hits that a kprobe's link has passed over, which Linux tells from 6.7.
u64 skipped_hits(const Fd& link);

} // namespace probec
