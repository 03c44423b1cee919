#include "probes/code/store_order.h"

#include "probes/code/pointer_types.h"
#include "probes/code/symbolic.h"
#include "probes/locations/frame.h"

#include <algorithm>
#include <bit>

namespace probec {
namespace {

// A location that is based on the frame pointer counts as a read beyond the stack.
bool is_from_stack_pointer(const Function& function, const Effects& store) {
    return store.uses_stack && store.store_base != function.image.arch().frame_pointer;
}

// A key that sorts in source order: each DW_AT_call_line from the outermost call in, then `line`.
std::vector<u64> source_order(const Function& function, size_t instance, u64 line) {
    std::vector<u64> lines{line};
    for (; instance != 0; instance = function.instances[instance].parent)
        lines.push_back(number_of(function.instances[instance].die, DW_AT_call_line).value_or(0));
    std::ranges::reverse(lines);
    return lines;
}

// Whether the row's line begins again in the site's block, as in an unrolled loop. A store of it
// that follows the last marker before the site may then be the next turn's.
bool is_marked_later(const Candidate& site, Flow::Index start, const Row& store) {
    const Function& function = *site.function;
    const auto marks = [&](Flow::Index at, const auto& holds) {
        return std::ranges::any_of(
            function.rows_at(function.flow().instructions()[at].address), [&](const Row& row) {
                return row.is_statement && row.file == store.file && holds(row);
            });
    };
    bool is_last_line = false;
    for (Flow::Index at = start + 1; at-- > function.flow().basic_block_start(start);)
        if (marks(at, [&](const Row& row) { return row.position() <= store.position(); })) {
            is_last_line = marks(at, [&](const Row& row) { return row.line == store.line; });
            break;
        }
    return !is_last_line &&
           std::ranges::any_of(function.flow().rest_of_block(start), [&](Flow::Index at) {
               return marks(at, [&](const Row& row) {
                   return row.line == store.line && row.position() > site.position;
               });
           });
}

// GCC makes the call with which two branches begin before their test, and leaves its marker behind.
bool is_own_call(const Candidate& statement, Flow::Index at) {
    const Function& function = *statement.function;
    const Flow& flow = function.flow();
    if (statement.kind != Candidate::Kind::Statement || !function.unit.has_markers ||
        flow.instructions()[at].kind != Instruction::Kind::Call)
        return false;
    const InstancePlace* place = function.place_in(statement.instance, at);
    const auto marks_line = [&](Flow::Index one) {
        return std::ranges::any_of(
            function.rows_at(flow.instructions()[one].address),
            [&](const Row& row) { return row.is_statement && row.line == statement.line; });
    };
    if (place == nullptr || place->source.line != statement.line)
        return false;
    // A marker before an earlier call on the line is that of another copy of the statement.
    for (Flow::Index before = at + 1; before-- > flow.basic_block_start(at);) {
        const std::vector<InstancePlace>& other = function.places_of(before);
        if (before != at && flow.instructions()[before].kind == Instruction::Kind::Call &&
            !other.empty() && other[0].source == place->source)
            return true;
        if (marks_line(before))
            return false;
    }
    return flow.is_reached_without(at, marks_line);
}

// Without markers, a line's site is one of its instructions, which Clang may have moved
// past the stores and calls of other blocks.
bool has_changed_places(const Candidate& statement, Flow::Index site) {
    const Function& function = *statement.function;
    const Flow& flow = function.flow();
    if (statement.kind != Candidate::Kind::Statement || function.unit.has_markers)
        return false;
    std::set<Flow::Index> earlier; // in the same turn of any loop
    flow.walk_back(site, [&](Flow::Index at) {
        return flow.rank(at) < flow.rank(site) && earlier.insert(at).second;
    });
    return std::ranges::any_of(
        function.instructions_of(statement.instance), [&](const auto& other) {
            const auto [line, at] = other;
            const bool is_out_of_order =
                earlier.contains(at)
                    ? line > statement.line
                    : line < statement.line && function.frequencies().are_equal(at, site);
            return is_out_of_order && (flow.instructions()[at].kind == Instruction::Kind::Call ||
                                       (flow.effects(at).stores && !flow.effects(at).uses_stack));
        });
}

// Leaving out what its loads read.
bool is_from_register(const Expr& tree, u32 number) {
    return tree->op == Op::Register
               ? tree->value == number
               : tree->op != Op::Load && std::ranges::any_of(tree->operands, [&](const Expr& part) {
                     return is_from_register(part, number);
                 });
}

// Whether the code spills the address of something in its own frame to the slot that `load` reads.
bool is_spilled_frame_address(const Function& function, const Expr& load) {
    const Flow& flow = function.flow();
    const auto slot = load->op == Op::Load ? register_and_offset(load->operands[0]) : std::nullopt;
    const auto is_frame_address = [&](Flow::Index at, u32 number) {
        const Expr value = InstructionStep(function, at).before(expr::reg(number));
        const auto own = value ? register_and_offset(value) : std::nullopt;
        return own && slot && own->first == slot->first;
    };
    for (Flow::Index store = 0; slot && store < flow.instructions().size(); store++) {
        const Effects& effects = flow.effects(store);
        if (!effects.stores || effects.store_base != slot->first ||
            effects.refers_to != slot->second)
            continue;
        const u64 source = effects.reads & ~(u64{1} << slot->first);
        for (Flow::Index at = store, start = flow.basic_block_start(store); at-- > start;)
            if ((flow.effects(at).writes & source) != 0) {
                if (is_frame_address(at, static_cast<u32>(std::countr_zero(source))))
                    return true;
                break;
            }
    }
    return false;
}

} // namespace

bool any_before_a_call(const Flow& flow, Flow::Index first,
                       const std::function<bool(Flow::Index)>& is_wanted) {
    bool found = false;
    const auto goes_past = [&](Flow::Index at) {
        if (found || flow.instructions()[at].kind == Instruction::Kind::Call)
            return false;
        found = is_wanted(at);
        return !found;
    };
    if (goes_past(first))
        flow.walk_on(first, goes_past);
    return found;
}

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

    MovedStores moved{.elsewhere = has_changed_places(candidate, *start)};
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
        const bool written_earlier = own != here.end() && other != there.end() && *other < *own &&
                                     (runs_later || !is_marked_later(candidate, *start, *row));
        if (runs_later ? written_earlier : !written_earlier && there.size() >= here.size())
            (is_from_stack_pointer(function, effects) ? moved.to_stack : moved.elsewhere) = true;
    };
    // The scheduler does not move a store past a call or out of its basic block.
    const auto is_plain = [&](Flow::Index at) {
        return flow.instructions()[at].kind <= Instruction::Kind::Padding;
    };
    for (Flow::Index at = *start;
         at < flow.instructions().size() && is_plain(at) && (at == *start || !flow.is_join(at));
         at++)
        inspect(at, true);
    Flow::Index first = *start;
    const auto is_only_fallen_into = [&](Flow::Index at) {
        return at > 0 &&
               (!flow.is_join(at) || (at == *start && candidate.only_from == std::vector{at - 1}));
    };
    for (; is_only_fallen_into(first) && is_plain(first - 1); first--)
        inspect(first - 1, false);
    if (is_only_fallen_into(first) && is_own_call(candidate, first - 1))
        return {.to_stack = true, .elsewhere = true};
    return moved;
}

bool may_read_dropped_store(const Candidate& candidate, const Expr& load) try {
    if (load->op != Op::Load)
        return std::ranges::any_of(load->operands, [&](const Expr& part) {
            return may_read_dropped_store(candidate, part);
        });
    const Function& function = *candidate.function;
    const Expr& address = load->operands[0];
    const Arch& arch = function.image.arch();
    if (is_from_register(address, arch.stack_pointer) ||
        is_spilled_frame_address(function, base_and_offset(load).first) ||
        (is_from_register(address, arch.frame_pointer) &&
         is_from_register(Frame(function, candidate.position).call_frame_address(),
                          arch.frame_pointer)))
        return true;
    const Flow& flow = function.flow();
    const u64 offset = address->op == Op::Add ? constant_of(address->operands[1]).value_or(0) : 0;
    const auto stores_member = [&](Flow::Index at) {
        const Effects effects = flow.effects(at);
        return effects.stores && !effects.uses_stack && effects.store_base &&
               offset - effects.refers_to < effects.store_size &&
               is_from_register(address, *effects.store_base);
    };
    const auto site = flow.index_of(candidate.position.address);
    return !site || any_before_a_call(flow, *site, stores_member);
} catch (const ValueUnavailable&) {
    return true; // there is no CFI
}

} // namespace probec
