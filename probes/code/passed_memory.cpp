#include "probes/code/passed_memory.h"

#include "common/base/text.h"
#include "probes/code/address_flow.h"
#include "probes/code/pointer_types.h"
#include "probes/code/symbolic.h"
#include "probes/locations/parameters.h"

#include <algorithm>

namespace probec {
namespace {

// Those at a register plus a constant. A copy is taken byte by byte, since it spans several
// members.
std::vector<Footprint> direct_loads(const Site& site) {
    std::vector<Footprint> loads;
    for (const Argument& argument : site.arguments) {
        if (!argument.location || (site.at_return && !argument.on_entry))
            continue;
        for (const Expr& tree : trees_of(*argument.location))
            for (const Expr& load : loads_in(tree))
                loads.push_back({load->operands[0], load->value});
        if (const auto* chunks = std::get_if<std::vector<Chunk>>(&*argument.location))
            for (const Chunk& chunk : *chunks)
                for (u64 i = 0; chunk.memory && register_and_offset(chunk.value) && i < chunk.size;
                     i++)
                    loads.push_back({expr::plus(chunk.value, i), 1});
    }
    std::erase_if(loads, [](const Footprint& load) { return !register_and_offset(load.address); });
    return loads;
}

// GCC copies such an argument whether or not it is used.
bool may_lack_struct_on_stack(const Function& function) {
    return !function.unit.by_gcc &&
           std::ranges::any_of(parameters_of(function.die()), [&](Die parameter) {
               const Type& type = *function.image.types().type_of(parameter);
               return type.is_record() && type.size > sizeof(u64);
           });
}

bool is_given_a_local(const Function& function, u32 number) {
    bool found = false;
    for (const CallSite& call : calls_of(function)) {
        const auto inspect = [&](const Function& caller) {
            const Arch& arch = function.image.arch();
            const auto at =
                caller.flow().index_of(call.return_address - arch.code.direct_call_bytes);
            found = at && AddressFlow(caller, {&arch.stack_pointer, 1}).held_in(number, *at);
        };
        if (!found)
            for_each_function(function.image, function.unit, inspect, std::vector{call.caller});
    }
    return found;
}

} // namespace

bool reads_unwritten_memory(const Function& function, u64 address, const Site& site) {
    const std::vector<Footprint> loads = direct_loads(site);
    if (loads.empty() || !function.is_optimised())
        return false;
    const Arch& arch = function.image.arch();
    const auto at = function.flow().index_of(address);
    if (!at)
        return false;
    std::vector<u32> roots(arch.argument_registers.begin(), arch.argument_registers.end());
    if (may_lack_struct_on_stack(function))
        roots.push_back(arch.stack_pointer);
    const AddressFlow addresses(function, roots);
    // In such a clone, the member that became a constant can lie under a wider load of its
    // neighbour.
    const bool has_constants = function.symbol() != nullptr &&
                               std::string_view(function.symbol()->name).find(".constprop") != npos;
    std::set<u32> unread; // the roots
    for (const Footprint& load : loads) {
        const auto [number, offset] = *register_and_offset(load.address);
        auto first = addresses.held_in(number, *at);
        if (!first)
            continue;
        first->offset += static_cast<i64>(offset);
        const bool is_own_frame = first->root == arch.stack_pointer &&
                                  first->offset < static_cast<i64>(arch.pushed_by_call);
        if (!is_own_frame && !addresses.stores_before(*first, load.size, *at) &&
            (has_constants || !addresses.may_load(*first, load.size)))
            unread.insert(first->root);
    }
    return unread.contains(arch.stack_pointer) ||
           std::ranges::any_of(unread, [&](u32 root) { return is_given_a_local(function, root); });
}

} // namespace probec
