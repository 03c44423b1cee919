#include "probes/code/stores.h"

#include <algorithm>

namespace probec {
namespace {

// The byte range of each argument's member, relative to the pointer that it is reached through.
std::vector<Range> member_offsets(const std::vector<Argument>& arguments) {
    std::vector<Range> offsets;
    for (const Argument& argument : arguments)
        if (const auto read = argument.hidden ? std::nullopt : footprint_of(argument)) {
            const Node& address = *read->address;
            const u64 offset =
                address.op == Op::Add ? constant_of(address.operands[1]).value_or(0) : 0;
            offsets.push_back({offset, offset + read->size});
        }
    return offsets;
}

void add_stores(std::vector<Store>& stores, Image& image, const Flow& flow,
                const std::vector<Range>& offsets) {
    for (Flow::Index at = 0; at < flow.instructions().size(); at++) {
        const Effects effects = flow.effects(at);
        const u64 address = flow.instructions()[at].address;
        const auto overlaps = [&](const Range& member) {
            return effects.refers_to < member.end &&
                   effects.refers_to + effects.store_size > member.begin;
        };
        if (!effects.store_base || effects.uses_stack || std::ranges::none_of(offsets, overlaps) ||
            image.refusal(address))
            continue;
        if (const auto holders = image.symbols().functions_at(address); !holders.empty())
            stores.push_back({holders[0]->name,
                              address - holders[0]->address,
                              image.attach_point(address),
                              {expr::plus(expr::reg(*effects.store_base), effects.refers_to),
                               effects.store_size}});
    }
}

} // namespace

std::vector<Store> stores_to(const std::vector<Argument>& arguments, const Function& function) {
    const std::vector<Range> offsets = member_offsets(arguments);
    Image& image = function.image;
    std::vector<Store> stores;
    add_stores(stores, image, function.flow(), offsets);
    if (!stores.empty())
        return stores;
    std::set<u64> callees;
    for (const Instruction& call : function.flow().instructions())
        if (call.target != 0 && !covers(function.ranges(), call.target) &&
            image.holds_code(call.target))
            callees.insert(call.target);
    for (const u64 callee : callees)
        if (const auto holders = image.symbols().functions_at(callee); !holders.empty())
            add_stores(stores, image,
                       Flow(*image.code(), image.arch(), callee,
                            {{holders[0]->address, holders[0]->address + holders[0]->size}}, {}),
                       offsets);
    return stores;
}

} // namespace probec
