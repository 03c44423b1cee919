// Follows the addresses that registers hold at a function's entry through its code.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// The value that the register `root` had at the entry, plus `offset`.
struct EntryAddress {
    u32 root = 0;
    i64 offset = 0;
    bool operator==(const EntryAddress&) const = default;
};

class AddressFlow {
public:
    AddressFlow(const Function& function, std::span<const u32> roots);

    // What a register holds before an instruction, on some path. A root other than the stack
    // pointer is followed only until it escapes.
    [[nodiscard]] std::optional<EntryAddress> held_in(u32 number, Flow::Index at) const;
    // Whether the code may load one of these bytes, or let other code do so.
    [[nodiscard]] bool may_load(EntryAddress first, u64 size) const;
    // Whether it stores one of them on every path to `at`.
    [[nodiscard]] bool stores_before(EntryAddress first, u64 size, Flow::Index at) const;

private:
    using Holders = std::map<u32, EntryAddress>; // by register

    struct Access {
        EntryAddress start;
        u64 size = 0;
        Flow::Index at = 0;

        [[nodiscard]] bool overlaps(EntryAddress first, u64 bytes) const;
    };

    Holders step(Flow::Index at, const Holders& before);
    bool merge(Flow::Index at, const Holders& arriving);
    void escape(EntryAddress address);

    const Function& function_;
    const Arch& arch_;
    std::map<Flow::Index, Holders> holders_;
    std::vector<Access> loads_;
    std::vector<Access> stores_;
    u64 escaped_ = 0; // a bit for each root
};

} // namespace probec
