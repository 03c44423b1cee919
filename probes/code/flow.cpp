#include "probes/code/flow.h"

#include "common/base/reader.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

namespace probec {

std::optional<u64> HiddenFlow::static_branch_at(u64 address) const {
    const auto found = std::ranges::lower_bound(static_branches, Edge{address, 0});
    return found != static_branches.end() && found->first == address ? std::optional(found->second)
                                                                     : std::nullopt;
}

Flow::Flow(ElfFile& code, const Arch& arch, u64 entry, std::vector<Range> ranges,
           const HiddenFlow& hidden)
    : code_(code), arch_(arch) {
    decode_ranges(std::move(ranges), hidden);
    const auto first = index_of(entry);
    if (!first) {
        instructions_.clear();
        complete_ = false;
        return;
    }
    entry_ = *first;
    is_source_.resize(instructions_.size());
    is_target_.resize(instructions_.size());
    add_jumps(hidden);
    number_instructions();
    find_dominators();
}

void Flow::decode_ranges(std::vector<Range> ranges, const HiddenFlow& hidden) {
    std::ranges::sort(ranges, {}, &Range::begin);
    for (const Range& range : ranges) {
        Bytes bytes = code_.bytes_at(range.begin);
        for (u64 address = range.begin; address < range.end;) {
            auto decoded = arch_.code.decode(bytes, address);
            if (!decoded) {
                complete_ = false;
                break;
            }
            if (decoded->kind == Instruction::Kind::Jump && decoded->target == hidden.return_thunk)
                decoded->kind = Instruction::Kind::Return;
            else if (decoded->kind == Instruction::Kind::Jump ||
                     decoded->kind == Instruction::Kind::Padding)
                if (const auto target = hidden.static_branch_at(address)) {
                    decoded->kind = Instruction::Kind::StaticBranch;
                    decoded->target = *target;
                }
            if (decoded->kind == Instruction::Kind::Plain &&
                std::ranges::binary_search(hidden.bugs, address))
                decoded->kind = Instruction::Kind::Trap;
            decoded->never_returns =
                decoded->kind == Instruction::Kind::Call &&
                std::ranges::count(hidden.noreturn_functions, decoded->target) != 0;
            instructions_.push_back(*decoded);
            bytes = bytes.subspan(decoded->size);
            address = decoded->end();
        }
    }
}

std::optional<Flow::Index> Flow::index_of(u64 address) const {
    const auto found = std::ranges::lower_bound(instructions_, address, {}, &Instruction::address);
    if (found == instructions_.end() || found->address != address)
        return std::nullopt;
    return static_cast<Index>(found - instructions_.begin());
}

bool Flow::add_jump(Index from, u64 to) {
    const auto target = index_of(to);
    if (target) {
        jumps_from_.emplace(from, *target);
        jumps_to_.emplace(*target, from);
        is_source_[from] = true;
        is_target_[*target] = true;
    }
    return target.has_value();
}

// The kernel's static_cpu_has() jumps to a test in .altinstr_aux, which jumps straight back. Once
// the kernel has booted, the jump may be a nop.
bool Flow::follow_detour(Index from, u64 to) {
    const Section* section = code_.section_at(to);
    if (section == nullptr || section->name != ".altinstr_aux")
        return false;
    for (auto step = arch_.code.decode(code_.bytes_at(to), to); step;
         step = arch_.code.decode(code_.bytes_at(step->end()), step->end())) {
        add_jump(from, step->target);
        if (!step->falls_through())
            break;
    }
    if (std::ranges::count(successors(from), from + 1) == 0)
        add_jump(from, instructions_[from].end());
    return true;
}

void Flow::add_jumps(const HiddenFlow& hidden) {
    bool indirect = false;
    auto edge = hidden.fixups.begin();
    for (Index at = 0; at < instructions_.size(); at++) {
        const Instruction& here = instructions_[at];
        if (here.is_direct_jump() && !add_jump(at, here.target) && !follow_detour(at, here.target))
            may_tail_call_ = true;
        indirect |= here.kind == Instruction::Kind::IndirectJump;
        if (edge != hidden.fixups.end() && edge->first < here.address)
            edge = std::lower_bound(edge, hidden.fixups.end(), HiddenFlow::Edge{here.address, 0});
        for (; edge != hidden.fixups.end() && edge->first == here.address; ++edge)
            add_jump(at, edge->second);
    }
    if (indirect && arch_.code.has_one_size()) {
        add_computed_jumps();
    } else if (indirect) {
        may_tail_call_ = true;
        add_table_jumps();
    }
}

// Any data that the function refers to counts as a jump table for as long as its entries, absolute
// or relative, point at the function's instructions, and up to the next such data.
Flow::Tables Flow::find_tables() {
    std::set<u64> addresses;
    for (Index at = 0; at < instructions_.size(); at++)
        addresses.insert(effects(at).refers_to);
    Tables tables;
    u64 next_table = ~u64{0};
    for (const u64 table : addresses | std::views::reverse) {
        const Bytes bytes = code_.bytes_at(table);
        for (const size_t width : {size_t{4}, size_t{8}})
            for (Reader entries(bytes.first(std::min<u64>(bytes.size(), next_table - table)),
                                "a jump table");
                 entries.left() >= width;) {
                const u64 entry = entries.number(width);
                const u64 target = width == 4 ? table + extend_bits(entry, 32, true) : entry;
                if (!index_of(target))
                    break;
                if (!tables[table].insert(target).second)
                    shared_cases_.insert(target);
            }
        next_table = tables.contains(table) ? table : next_table;
    }
    return tables;
}

// While the graph is being built, it follows the paths that are known so far.
std::set<Flow::Index> Flow::writers_of(u32 number, Index at) const {
    std::set<Index> writers;
    walk(at, order_.empty() ? &Flow::known_predecessors : &Flow::predecessors, [&](Index before) {
        if (changes_register(number, before))
            writers.insert(before);
        return !writers.contains(before);
    });
    return writers;
}

// The tables that an indirect jump can go through. Empty if that is not known.
std::set<u64> Flow::tables_of(Index jump, const Tables& tables) const {
    constexpr int deepest = 2; // jmp *%rax after add %rbx,%rax after lea table(%rip),%rbx
    const auto search = [&](const auto& self, Index at, int depth) -> std::set<u64> {
        const Effects own = effects(at);
        if (tables.contains(own.refers_to))
            return {own.refers_to};
        for (u64 left = depth < deepest ? own.reads : 0; left != 0; left &= left - 1) {
            std::set<u64> found;
            const bool are_all_known = std::ranges::all_of(
                writers_of(static_cast<u32>(std::countr_zero(left)), at), [&](Index writer) {
                    const std::set<u64> some = self(self, writer, depth + 1);
                    found.insert(some.begin(), some.end());
                    return !some.empty();
                });
            if (are_all_known && !found.empty())
                return found;
        }
        return {};
    };
    return search(search, jump, 0);
}

// Each new edge may show another table's address on its way to a jump, so this goes on until none
// is added. Only then does a jump whose table is still unknown get the edges of all.
void Flow::add_table_jumps() {
    const Tables tables = find_tables();
    std::set<std::pair<Index, u64>> added;
    for (const bool is_last_resort : {false, true})
        for (size_t known = ~size_t{0}; std::exchange(known, added.size()) != added.size();)
            for (Index at = 0; at < instructions_.size() && !tables.empty(); at++) {
                if (instructions_[at].kind != Instruction::Kind::IndirectJump)
                    continue;
                const std::set<u64> own = tables_of(at, tables);
                for (const auto& [table, targets] : tables)
                    if (own.empty() ? is_last_resort : own.contains(table))
                        for (const u64 target : targets)
                            if (added.emplace(at, target).second)
                                add_jump(at, target);
            }
}

// A jump table holds addresses, or offsets that the previous instruction adds to the table's base.
bool Flow::is_switch(Index at) const {
    if (!jumps_from_.contains(at) || arch_.code.has_one_size())
        return jumps_from_.contains(at);
    const Effects jump = effects(at);
    if (jump.is_indexed)
        return true;
    const Effects before = at > 0 ? effects(at - 1) : Effects{};
    return jump.refers_to == 0 && (jump.reads & before.writes) != 0 &&
           (before.is_indexed ||
            ((before.reads & before.writes) != 0 && std::popcount(before.reads) == 2));
}

bool Flow::falls_into_next(Index at) const {
    return at + 1 < instructions_.size() && instructions_[at].falls_through() &&
           instructions_[at].end() == instructions_[at + 1].address && at + 1 != entry_;
}

std::vector<Flow::Index> Flow::successors(Index at) const {
    std::vector<Index> next;
    if (falls_into_next(at))
        next.push_back(at + 1);
    if (is_source_[at])
        for (auto [jump, end] = jumps_from_.equal_range(at); jump != end; ++jump)
            next.push_back(jump->second);
    return next;
}

std::vector<Flow::Index> Flow::known_predecessors(Index at) const {
    std::vector<Index> before;
    if (at > 0 && falls_into_next(at - 1))
        before.push_back(at - 1);
    if (is_target_[at])
        for (auto [jump, end] = jumps_to_.equal_range(at); jump != end; ++jump)
            before.push_back(jump->second);
    return before;
}

std::vector<Flow::Index> Flow::predecessors(Index at) const {
    std::vector<Index> before = known_predecessors(at);
    std::erase_if(before, [&](Index from) { return !is_reachable(from); });
    return before;
}

void Flow::number_instructions() {
    // Code with no known predecessor, such as a landing pad, gets an edge from the entry.
    bool entered = false;
    for (Index at = 0; at < instructions_.size(); at++) {
        const Instruction::Kind kind = instructions_[at].kind;
        entered |= at == entry_ || is_target_[at];
        if (!entered && kind != Instruction::Kind::Padding && kind != Instruction::Kind::Trap) {
            add_jump(entry_, instructions_[at].address);
            entered = true;
        }
        entered &= falls_into_next(at);
    }

    order_.assign(instructions_.size(), unreached);
    std::vector<bool> seen(instructions_.size());
    auto number = static_cast<Index>(instructions_.size());
    std::vector<std::pair<Index, bool>> pending{{entry_, false}};
    while (!pending.empty()) {
        const auto [at, finished] = pending.back();
        pending.pop_back();
        if (finished) {
            order_[at] = --number;
        } else if (!seen[at]) {
            seen[at] = true;
            pending.emplace_back(at, true);
            for (const Index next : successors(at))
                pending.emplace_back(next, false);
        }
    }
}

// The iterative dominator algorithm of Cooper, Harvey and Kennedy.
void Flow::find_dominators() {
    std::vector<Index> in_order(instructions_.size());
    std::iota(in_order.begin(), in_order.end(), 0);
    std::erase_if(in_order, [&](Index at) { return !is_reachable(at) || at == entry_; });
    std::ranges::sort(in_order, {}, [&](Index at) { return order_[at]; });

    dominator_.assign(instructions_.size(), unreached);
    dominator_[entry_] = entry_;
    const auto meet = [&](Index a, Index b) {
        while (a != b) {
            Index& later = order_[a] > order_[b] ? a : b;
            later = dominator_[later];
        }
        return a;
    };
    for (bool changed = true; changed;) {
        changed = false;
        for (const Index at : in_order) {
            Index best = at - 1;
            if (is_target_[at]) {
                best = unreached;
                for (const Index before : predecessors(at))
                    if (dominator_[before] != unreached)
                        best = best == unreached ? before : meet(best, before);
            }
            changed |= std::exchange(dominator_[at], best) != best;
        }
    }
}

bool Flow::is_join(Index at) const {
    const std::vector<Index> before = predecessors(at);
    if (at == entry_)
        return !before.empty();
    return before.size() > 1 && before[0] == at - 1 && falls_into_next(at - 1);
}

Flow::Index Flow::basic_block_start(Index at) const {
    while (!is_target_[at] && at > 0 && falls_into_next(at - 1) &&
           !instructions_[at - 1].is_direct_jump())
        at--;
    return at;
}

std::vector<Flow::Index> Flow::rest_of_block(Index at) const {
    std::vector<Index> block{at};
    for (; falls_into_next(at) && !instructions_[at].is_direct_jump() && !is_target_[at + 1]; at++)
        block.push_back(at + 1);
    return block;
}

bool Flow::dominates(Index earlier, Index later) const {
    if (!is_reachable(earlier) || !is_reachable(later))
        return false;
    while (order_[later] > order_[earlier])
        later = dominator_[later];
    return later == earlier;
}

std::vector<bool> Flow::reachable_without(const std::vector<Index>& barriers) const {
    std::vector<bool> reached(instructions_.size());
    for (const Index barrier : barriers)
        reached[barrier] = true;
    for (std::vector<Index> pending{entry_}; !pending.empty();) {
        const Index at = pending.back();
        pending.pop_back();
        if (reached[at])
            continue;
        reached[at] = true;
        std::ranges::copy(successors(at), std::back_inserter(pending));
    }
    for (const Index barrier : barriers)
        reached[barrier] = false;
    return reached;
}

void Flow::walk_back(Index from, const std::function<bool(Index)>& visit) const {
    walk(from, &Flow::predecessors, visit);
}

void Flow::walk_on(Index from, const std::function<bool(Index)>& visit) const {
    walk(from, &Flow::successors, visit);
}

bool Flow::is_reached_without(Index at, const std::function<bool(Index)>& is_barrier) const {
    bool is_reached = at == entry_;
    walk_back(at, [&](Index before) {
        if (is_reached || is_barrier(before))
            return false;
        is_reached = before == entry_;
        return true;
    });
    return is_reached;
}

void Flow::walk(Index from, std::vector<Index> (Flow::*neighbours)(Index) const,
                const std::function<bool(Index)>& visit) const {
    std::vector<bool> seen(instructions_.size());
    std::vector<Index> pending = (this->*neighbours)(from);
    for (size_t next = 0; next < pending.size(); next++) {
        const Index at = pending[next];
        if (seen[at])
            continue;
        seen[at] = true;
        if (visit(at))
            std::ranges::copy((this->*neighbours)(at), std::back_inserter(pending));
    }
}

bool Flow::leads_to(Index from, Index to, const std::set<Index>& barriers) const {
    bool arrives = false;
    walk_on(from, [&](Index at) {
        arrives |= at == to;
        return !arrives && !barriers.contains(at);
    });
    return arrives;
}

Effects Flow::decode_effects(Index at) const {
    const u64 address = instructions_[at].address;
    return arch_.code.effects(code_.bytes_at(address), address);
}

// It is then set once from the stack pointer, and otherwise only restored on the way out.
bool Flow::has_frame_pointer() const {
    if (has_frame_pointer_)
        return *has_frame_pointer_;
    const u64 stack = u64{1} << arch_.stack_pointer;
    const u64 frame = u64{1} << arch_.frame_pointer;
    size_t settings = 0;
    size_t other_writes = 0;
    for (Index at = 0; at < instructions_.size(); at++)
        if (const Effects own =
                instructions_[at].kind == Instruction::Kind::Plain ? decode_effects(at) : Effects{};
            (own.writes & frame) != 0 && (own.writes & stack) == 0)
            (own.reads == stack && !own.load_base ? settings : other_writes)++;
    return has_frame_pointer_.emplace(settings == 1 && other_writes == 0);
}

bool Flow::is_stack_base(std::optional<u32> number) const {
    return number == arch_.stack_pointer || (number == arch_.frame_pointer && has_frame_pointer());
}

const Effects& Flow::effects(Index at) const {
    const auto [known, is_new] = effects_.try_emplace(at);
    Effects& own = known->second;
    if (is_new) {
        own = decode_effects(at);
        own.uses_stack |= is_stack_base(own.store_base) || is_stack_base(own.load_base);
    }
    return own;
}

bool Flow::changes_register(u32 number, Index at) const {
    if (instructions_[at].kind == Instruction::Kind::Call)
        return !arch_.preserves(number);
    return number >= 64 || (effects(at).writes >> number & 1) != 0;
}

bool Flow::keeps_register(u32 number, Index at) const {
    bool kept = complete_;
    walk_back(at, [&](Index before) { return kept = kept && !changes_register(number, before); });
    return kept;
}

} // namespace probec
