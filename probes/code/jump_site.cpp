#include "probes/code/jump_site.h"

#include "probes/code/symbolic.h"

#include <algorithm>

namespace probec {
namespace {

bool is_movable(const Function& function, Flow::Index at) {
    const Instruction& instruction = function.flow().instructions()[at];
    const KernelTables& tables = function.image.tables();
    return instruction.kind <= Instruction::Kind::Padding &&
           !tables.is_ftrace_call(instruction.address) &&
           function.flow().successors(at) == std::vector{at + 1};
}

bool has_room_for_jump(const Function& function, Flow::Index at) {
    const Flow& flow = function.flow();
    const u64 end =
        flow.instructions()[at].address + function.image.arch().kernel.kprobe_jump_bytes;
    for (Flow::Index covered = at;; covered++) {
        if (!is_movable(function, covered) ||
            (covered != at && flow.predecessors(covered).size() != 1))
            return false;
        if (flow.instructions()[covered].end() >= end)
            return true;
    }
}

// Whether the site sees the same before and after the instruction, each time that either is passed.
bool changes_nothing(const Function& function, Flow::Index at, const std::vector<Expr>& trees) {
    if (!is_movable(function, at) || function.flow().predecessors(at + 1).size() != 1)
        return false;
    const InstructionStep step(function, at);
    return step.is_known() && !step.writes_memory() &&
           std::ranges::all_of(trees, [&](const Expr& tree) {
               const Expr before = step.before(tree);
               return before && equal(before, tree);
           });
}

// The event of a line must come before an oops in it, so a site never moves past a load.
bool cannot_fault(const Function& function, Flow::Index at) {
    const Semantics does = function.image.arch().code.semantics(
        function.image.code()->bytes_at(function.flow().instructions()[at].address));
    return !does.raises_exception && !does.comparison && !does.results.empty() &&
           std::ranges::all_of(does.results, [](const Semantics::Result& result) {
               return result.value && !result.value->can_fail;
           });
}

bool reads_register(const Expr& tree, u32 number) {
    return (tree->op == Op::Register && tree->value == number) ||
           std::ranges::any_of(tree->operands,
                               [&](const Expr& one) { return reads_register(one, number); });
}

} // namespace

std::optional<u64> nearby_jump_site(const Site& site, const Function& function, u64 address) {
    constexpr Flow::Index most_steps = 4;
    const Image& image = function.image;
    if (image.is_program() || image.arch().kernel.kprobe_jump_bytes == 0 || site.at_return ||
        site.guard || !function.flow().complete())
        return std::nullopt;
    const auto own = function.flow().index_of(address);
    const std::vector<Expr> trees = trees_of(site);
    if (!own || has_room_for_jump(function, *own) ||
        std::ranges::any_of(trees, [&](const Expr& tree) {
            return uses(tree, Op::Kept) || reads_register(tree, image.arch().program_counter);
        }))
        return std::nullopt;
    const auto suits = [&](Flow::Index at) {
        const u64 there = function.flow().instructions()[at].address;
        return has_room_for_jump(function, at) && !image.refusal(there) ? std::optional(there)
                                                                        : std::nullopt;
    };
    for (Flow::Index at = *own;
         at != 0 && *own - at < most_steps && changes_nothing(function, at - 1, trees);)
        if (const auto found = suits(--at))
            return found;
    for (Flow::Index at = *own; at - *own < most_steps && changes_nothing(function, at, trees) &&
                                cannot_fault(function, at);)
        if (const auto found = suits(++at))
            return found;
    return std::nullopt;
}

} // namespace probec
