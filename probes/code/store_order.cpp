#include "probes/code/store_order.h"

#include <algorithm>

namespace probec {
namespace {

// A key that sorts in source order: each DW_AT_call_line from the outermost call in, then `line`.
std::vector<u64> source_order(const Function& function, size_t instance, u64 line) {
    std::vector<u64> lines{line};
    for (; instance != 0; instance = function.instances[instance].parent)
        lines.push_back(number_of(function.instances[instance].die, DW_AT_call_line).value_or(0));
    std::ranges::reverse(lines);
    return lines;
}

} // namespace

MovedStores moved_stores(const Candidate& candidate) {
    const Function& function = *candidate.function;
    if (!candidate.is_marker() || !function.is_optimised() || !candidate.has_instance())
        return {};
    const Flow& flow = function.flow();
    const auto start = flow.index_of(candidate.position.address);
    if (!start)
        return {};
    const std::vector<u64> here =
        source_order(function, candidate.instance,
                     candidate.kind == Candidate::Kind::Statement ? candidate.line : 0);

    MovedStores moved;
    const auto inspect = [&](Flow::Index at, bool runs_later) {
        const Effects effects = flow.effects(at);
        const u64 address = flow.instructions()[at].address;
        const Row* row = effects.stores ? function.unit.lines().row_of(address) : nullptr;
        if (row == nullptr)
            return;
        const std::vector<u64> there =
            source_order(function, function.innermost_at(address), row->line);
        // A store on the line of an inlined call may be for the call's arguments or of its result.
        const auto [own, other] = std::ranges::mismatch(here, there);
        const bool written_earlier = own != here.end() && other != there.end() && *other < *own;
        if (runs_later ? written_earlier : !written_earlier && there.size() >= here.size())
            (effects.uses_stack ? moved.to_stack : moved.elsewhere) = true;
    };
    // The scheduler does not move a store past a call or out of its basic block.
    const auto is_plain = [&](Flow::Index at) {
        return flow.instructions()[at].kind <= Instruction::Kind::Padding;
    };
    for (Flow::Index at = *start;
         at < flow.instructions().size() && is_plain(at) && (at == *start || !flow.is_join(at));
         at++)
        inspect(at, true);
    for (Flow::Index at = *start; at > 0 && !flow.is_join(at) && is_plain(at - 1); at--)
        inspect(at - 1, false);
    return moved;
}

} // namespace probec
