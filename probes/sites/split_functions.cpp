#include "probes/sites/split_functions.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

// The out-of-line part of the instance's function that an instruction calls or jumps to.
const Symbol* part_reached_by(const Function& function, size_t instance, const Instruction& jump) {
    if (jump.target == 0 || covers(function.ranges(), jump.target))
        return nullptr;
    for (const Symbol* target : function.image.symbols().functions_at(jump.target))
        if (const SymbolName name = parse_symbol_name(target->name);
            name.is_piece && name.function == name_of(function.instances[instance].die))
            return target;
    return nullptr;
}

bool has_part(const Function& function, size_t instance) {
    const auto is_own_part = [&](const Instance& child) {
        return child.parent == instance && child.origin == function.instances[instance].origin;
    };
    const Instance& own = function.instances[instance];
    for (size_t i = instance; instance != 0 && i < function.instances.size(); i++)
        if (const Instance& other = function.instances[i];
            other.origin == own.origin && !function.marked_entry(i) &&
            function.unit.call_of(other.die) == function.unit.call_of(own.die) &&
            is_resumed_by_part(function, i))
            return true;
    return (instance == 0 ? function.symbol_name().is_piece
                          : looks_like_inlined_part(function, instance)) ||
           std::ranges::any_of(function.instances | std::views::drop(1), is_own_part) ||
           std::ranges::any_of(function.flow().instructions(), [&](const Instruction& jump) {
               return part_reached_by(function, instance, jump) != nullptr;
           });
}

} // namespace

bool looks_like_inlined_part(const Function& function, size_t instance) {
    const Die die = function.instances[instance].die;
    return instance != 0 && function.unit.by_gcc &&
           function.unit.call_of(die) == function.declaration_of(instance);
}

bool is_inlined_part(const Function& function, size_t instance) {
    const Instance& own = function.instances[instance];
    return own.origin == function.instances[own.parent].origin &&
           looks_like_inlined_part(function, instance);
}

size_t whole_call(const Function& function, size_t instance) {
    return is_inlined_part(function, instance) ? function.instances[instance].parent : instance;
}

bool is_resumed_by_part(const Function& function, size_t instance) {
    size_t part = instance;
    while (part != 0 && !function.marked_entry(part))
        part = function.instances[part].parent;
    const size_t caller = function.instances[part].parent;
    const bool is_part =
        part == 0 ? function.symbol_name().is_piece
                  : looks_like_inlined_part(function, part) &&
                        (is_inlined_part(function, part) ||
                         function.declaration_of(caller) != function.declaration_of(part));
    if (part == instance || !is_part)
        return false;
    const Position entry = function.marked_entry(part).value_or(Position{function.entry(), 0});
    const auto first =
        std::find_if(std::ranges::upper_bound(function.rows(), entry, {}, &Row::position),
                     function.rows().end(), [](const Row& row) { return row.is_statement; });
    return first != function.rows().end() && function.is_within(*first, instance) &&
           function.unit.source_of(*first) != function.declaration_of(instance);
}

bool is_in_inlined_part(const Function& function, size_t instance) {
    const Instance& own = function.instances[instance];
    return instance != 0 && (own.origin == function.instances[own.parent].origin ||
                             is_in_inlined_part(function, own.parent));
}

bool is_split(const Function& function, size_t instance) {
    const auto [known, is_new] = function.splits.try_emplace(instance);
    if (is_new)
        known->second = has_part(function, instance);
    return known->second;
}

bool leads_to_part(const Function& function, size_t instance, Flow::Index at) {
    return std::ranges::any_of(function.flow().rest_of_block(at), [&](Flow::Index one) {
        return part_reached_by(function, instance, function.flow().instructions()[one]) != nullptr;
    });
}

bool is_repeated_by_part(const Function& function, size_t instance, const Row& marker) {
    const Flow& flow = function.flow();
    const u64 declared = function.declaration_of(instance).line;
    const auto is_same = [&](const Row& row) {
        return row.file == marker.file && row.line == marker.line && row.column == marker.column;
    };
    const auto is_part_entry = [&](const Row& row) {
        return row.file == marker.file && row.line == declared;
    };
    const auto start = flow.index_of(marker.address);
    bool is_in_part = false;
    for (const Flow::Index at : start ? flow.rest_of_block(*start) : std::vector<Flow::Index>{}) {
        for (const Row& row : function.rows_at(flow.instructions()[at].address)) {
            if (!row.is_statement || row.position() <= marker.position())
                continue;
            if (is_in_part || !is_part_entry(row))
                return is_in_part && is_same(row) && is_split(function, instance);
            is_in_part = true;
        }
        if (const Symbol* part = part_reached_by(function, instance, flow.instructions()[at]))
            for (const Row& row :
                 function.unit.lines().rows_in({part->address, part->address + part->size}))
                if (row.is_statement && !is_part_entry(row))
                    return is_same(row);
    }
    return false;
}

} // namespace probec
