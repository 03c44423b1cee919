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
    // Whether the code may load or store one of these bytes, or let other code do so.
    [[nodiscard]] bool may_touch(EntryAddress first, u64 size) const;

private:
    using Holders = std::map<u32, EntryAddress>; // by register

    Holders step(Flow::Index at, const Holders& before);
    bool merge(Flow::Index at, const Holders& arriving);
    void escape(EntryAddress address);

    const Function& function_;
    const Arch& arch_;
    std::map<Flow::Index, Holders> holders_;
    std::vector<std::pair<EntryAddress, u64>> touched_; // with the size
    u64 escaped_ = 0;                                   // a bit for each root
};

} // namespace probec
