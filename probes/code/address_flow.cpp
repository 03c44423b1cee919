#include "probes/code/address_flow.h"

#include "probes/code/pointer_types.h"

#include <algorithm>

namespace probec {

AddressFlow::AddressFlow(const Function& function, std::span<const u32> roots)
    : function_(function), arch_(function.image.arch()) {
    const Flow& flow = function.flow();
    const auto entry = flow.index_of(function.entry());
    if (!entry || !flow.complete()) {
        escaped_ = ~u64{0};
        return;
    }
    for (const u32 root : roots)
        holders_[*entry].emplace(root, EntryAddress{root});
    for (std::vector<Flow::Index> open{*entry}; !open.empty();) {
        const Flow::Index at = open.back();
        open.pop_back();
        Holders after = step(at, holders_[at]);
        std::erase_if(after, [&](const auto& held) { return escaped_ >> held.second.root & 1; });
        for (const Flow::Index next : flow.successors(at))
            if (merge(next, after))
                open.push_back(next);
    }
}

// Returns whether anything was new.
bool AddressFlow::merge(Flow::Index at, const Holders& arriving) {
    bool has_grown = false;
    for (const auto& [number, address] : arriving) {
        const auto [known, is_new] = holders_[at].emplace(number, address);
        has_grown |= is_new;
        if (known->second != address)
            escape(address);
    }
    return has_grown;
}

// A pointer can lead to all of its object, but an address in the function's own frame leads to none
// of the caller's.
void AddressFlow::escape(EntryAddress address) {
    constexpr u64 all_above = u64{1} << 32;
    if (address.root != arch_.stack_pointer)
        escaped_ |= u64{1} << address.root;
    else if (address.offset >= static_cast<i64>(arch_.pushed_by_call))
        loads_.push_back({address, all_above});
}

AddressFlow::Holders AddressFlow::step(Flow::Index at, const Holders& before) {
    const Flow& flow = function_.flow();
    const Image& image = function_.image;
    const Instruction& instruction = flow.instructions()[at];
    if (image.tables().is_ftrace_call(instruction.address))
        return before;
    Holders after;
    const bool is_call = instruction.kind == Instruction::Kind::Call;
    if (is_call || (leaves_function(flow, at) && instruction.kind != Instruction::Kind::Return)) {
        for (const auto& [number, address] : before) {
            if (std::ranges::count(arch_.argument_registers, number) != 0)
                escape(address);
            if (!is_call && number == arch_.stack_pointer)
                escape({number, static_cast<i64>(arch_.pushed_by_call)});
            // GCC keeps values in any register that it knows a callee to leave alone.
            if (!is_call || number != arch_.result_registers[0])
                after.emplace(number, address);
        }
        return after;
    }
    const Effects& effects = flow.effects(at);
    const bool only_compares =
        !effects.stores && (effects.writes & ~(u64{1} << arch_.code.flags_register)) == 0;
    u64 followed = 0;
    for (const Assignment& assigned :
         arch_.code.assignments(image.code()->bytes_at(instruction.address), image.space())) {
        const auto sum = register_and_offset(assigned.value);
        if (const auto held = sum ? before.find(sum->first) : before.end(); held != before.end()) {
            after[assigned.number] = {held->second.root,
                                      held->second.offset + static_cast<i64>(sum->second)};
            followed |= u64{1} << sum->first;
        }
    }
    for (const auto& [number, address] : before) {
        const EntryAddress operand{address.root,
                                   address.offset + static_cast<i64>(effects.refers_to)};
        if (number == effects.load_base)
            loads_.push_back({operand, effects.load_size, at});
        else if (number == effects.store_base)
            stores_.push_back({operand, effects.store_size, at});
        else if (((effects.reads & ~followed) >> number & 1) != 0 && !only_compares)
            escape(address);
        if ((effects.writes >> number & 1) == 0)
            after.emplace(number, address);
    }
    return after;
}

std::optional<EntryAddress> AddressFlow::held_in(u32 number, Flow::Index at) const {
    const auto holders = holders_.find(at);
    return holders != holders_.end() && holders->second.contains(number)
               ? std::optional(holders->second.at(number))
               : std::nullopt;
}

bool AddressFlow::Access::overlaps(EntryAddress first, u64 bytes) const {
    return start.root == first.root && start.offset < first.offset + static_cast<i64>(bytes) &&
           first.offset < start.offset + static_cast<i64>(size);
}

bool AddressFlow::may_load(EntryAddress first, u64 size) const {
    return (escaped_ >> first.root & 1) != 0 ||
           std::ranges::any_of(loads_,
                               [&](const Access& load) { return load.overlaps(first, size); });
}

bool AddressFlow::stores_before(EntryAddress first, u64 size, Flow::Index at) const {
    return std::ranges::any_of(stores_, [&](const Access& store) {
        return store.overlaps(first, size) && store.at != at &&
               function_.flow().dominates(store.at, at);
    });
}

} // namespace probec
