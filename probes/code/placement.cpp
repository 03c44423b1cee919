#include "probes/code/placement.h"

#include "probes/code/jump_site.h"
#include "probes/code/symbolic.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr int most_steps = 6;
constexpr size_t most_places = 8;

// Empty for a failure.
using Sites = std::vector<Site>;

void add_guard(Site& site, const Expr& condition, bool holds) {
    const Expr own = holds ? condition : expr::binary(Op::Xor, condition, 1);
    site.guard = site.guard ? expr::binary(Op::And, site.guard, own) : own;
}

class SitePlacer {
public:
    SitePlacer(const Candidate& candidate, const Spec& spec, bool by_breakpoint)
        : candidate_(candidate), function_(*candidate.function), image_(function_.image),
          arch_(image_.arch()), flow_(function_.flow()), spec_(spec),
          by_breakpoint_(by_breakpoint) {}

    [[nodiscard]] Sites place(const Site& site, Flow::Index at) const {
        if (!candidate_.only_from.empty())
            return on_edges(site, candidate_.only_from, at, most_steps);
        Sites back = before(site, at, most_steps);
        if (back.size() == 1 && !back[0].guard)
            return back;
        // A guard on an earlier branch would be tested on its other path too, which may be hot.
        Sites forward = here_or_after(site, at, most_steps, back.empty());
        return forward.empty() ? back : forward;
    }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }

    [[nodiscard]] bool can_probe(Flow::Index at) const {
        return by_breakpoint_ ? !image_.tables().forbids_breakpoint(address_of(at))
                              : !image_.refusal(address_of(at));
    }

    // Until here, the program counter in the trees is still the candidate's.
    [[nodiscard]] Sites fixed_at(Site site, Flow::Index at) const {
        const u64 origin = candidate_.position.address;
        site.skipped = image_.refusal(address_of(at));
        site.needs_breakpoint = bool(site.skipped);
        const Expr counter = expr::plus(
            expr::reg(arch_.program_counter),
            origin - address_of(at) + (site.needs_breakpoint ? arch_.kernel.kprobe_pc_skew : 0));
        change_trees(site, [&](const Expr& tree) {
            return with_register(tree, arch_.program_counter, counter);
        });
        set_address(site, image_, &function_, address_of(at));
        return {std::move(site)};
    }

    // In what follows, `site` has its trees for the state before the instruction `at` or `to`.
    [[nodiscard]] Sites before(const Site& site, Flow::Index at, int steps) const {
        if (can_probe(at))
            return fixed_at(site, at);
        return address_of(at) == function_.entry()
                   ? Sites{}
                   : on_edges(site, flow_.predecessors(at), at, steps);
    }

    [[nodiscard]] Sites on_edges(const Site& site, const std::vector<Flow::Index>& sources,
                                 Flow::Index to, int steps) const {
        Sites all;
        for (const Flow::Index from : sources) {
            Sites some = steps != 0 ? moved_back(site, from, to, steps) : Sites{};
            if (some.empty())
                some = with_token(site, from, to);
            if (some.empty() || all.size() + some.size() > most_places ||
                std::ranges::count(sources, from) != 1)
                return {};
            std::ranges::move(some, std::back_inserter(all));
        }
        return all;
    }

    // For a probe at `vantage`.
    [[nodiscard]] Expr static_branch_jumps(Flow::Index at, u64 vantage) const {
        return arch_.code.is_jump_at(
            expr::plus(expr::reg(arch_.program_counter),
                       address_of(at) - vantage - arch_.kernel.kprobe_pc_skew));
    }

    [[nodiscard]] Sites moved_back(Site site, Flow::Index from, Flow::Index to, int steps) const {
        const Instruction& instruction = flow_.instructions()[from];
        const bool jumps = instruction.is_direct_jump() && instruction.target == address_of(to);
        const InstructionStep step(function_, from);
        // A return site is paired by the stack pointer, which therefore must not move.
        if (!step.is_known() ||
            jumps == (instruction.falls_through() && instruction.end() == address_of(to)) ||
            (step.writes_memory() && (site.at_return || reads_memory(site))) ||
            !change_trees(site, [&](const Expr& tree) { return step.before(tree); }) ||
            (site.call_key && step.before(site.call_key) != site.call_key))
            return {};
        if (instruction.is_direct_jump() && instruction.falls_through()) {
            const Expr taken =
                instruction.kind == Instruction::Kind::StaticBranch
                    ? static_branch_jumps(from, candidate_.position.address)
                    : arch_.code.branch_condition(image_.code()->bytes_at(instruction.address));
            if (!taken || spec_.is_plain)
                return {};
            add_guard(site, taken, jumps);
        }
        site.view += u64{1} << 32; // after the statements of the earlier address
        return before(site, from, steps - 1);
    }

    [[nodiscard]] bool reads_memory(const Site& site) const {
        return spec_.handler_reads_memory ||
               std::ranges::any_of(site.arguments, [](const Argument& argument) {
                   return argument.location && argument.type->is_copied();
               });
    }

    // A keeper that notes `value` at `from`, for the stack frame after that instruction.
    [[nodiscard]] std::optional<Keeper> token_keeper(Flow::Index from, Expr value) const {
        const Instruction& instruction = flow_.instructions()[from];
        const Expr stack = expr::reg(arch_.stack_pointer);
        const Expr stack_before = instruction.kind == Instruction::Kind::Call
                                      ? stack
                                      : InstructionStep(function_, from).before(stack);
        if (spec_.is_plain || flow_.successors(from).size() != 1 || !stack_before ||
            image_.refusal(instruction.address) ||
            image_.tables().is_alternative(instruction.address))
            return std::nullopt;
        return keeper_at(function_, instruction.address, stack_before, std::move(value));
    }

    [[nodiscard]] Expr token_from(std::vector<Keeper> keepers) const {
        return expr::kept(expr::reg(arch_.stack_pointer), std::move(keepers), true);
    }

    [[nodiscard]] Sites with_token(Site site, Flow::Index from, Flow::Index to) const {
        const auto keeper = can_probe(to) ? token_keeper(from, expr::constant(1)) : std::nullopt;
        if (!keeper)
            return {};
        add_guard(site, token_from({*keeper}), true);
        return fixed_at(std::move(site), to);
    }

    // A condition for the successor of the static branch `at`: that the task has just come from
    // there. It is null if no keeper can stand before the branch.
    [[nodiscard]] Expr came_from_static_branch(Flow::Index at, bool jumps) const {
        std::vector<Keeper> keepers;
        for (const Flow::Index from : flow_.predecessors(at)) {
            const auto keeper = token_keeper(
                from, expr::binary(Op::Xor, static_branch_jumps(at, address_of(from)), !jumps));
            // A callee may switch the branch.
            if (!keeper || flow_.instructions()[from].kind == Instruction::Kind::Call)
                return nullptr;
            keepers.push_back(*keeper);
        }
        return keepers.empty() || address_of(at) == function_.entry()
                   ? nullptr
                   : token_from(std::move(keepers));
    }

    // A static branch changes no register. If one of its successors is a join, and the other paths
    // to that all come from the other successor, the branch's state tells them apart. Otherwise it
    // takes a keeper.
    [[nodiscard]] Sites here_or_after(const Site& site, Flow::Index at, int steps,
                                      bool may_keep) const {
        if (can_probe(at))
            return fixed_at(site, at);
        const std::vector<Flow::Index> next = flow_.successors(at);
        if (flow_.instructions()[at].kind != Instruction::Kind::StaticBranch || next.size() != 2 ||
            steps == 0 || spec_.is_plain)
            return {};
        Sites all;
        for (const bool jumps : {false, true}) {
            const Flow::Index other = next[jumps ? 0 : 1];
            const std::vector<Flow::Index> sources = flow_.predecessors(next[jumps ? 1 : 0]);
            Site own = site;
            own.view = 0;
            if (sources.size() > 1) {
                const auto is_own = [&](Flow::Index from) {
                    return from == at || flow_.dominates(other, from);
                };
                if (flow_.predecessors(other).size() == 1 && std::ranges::all_of(sources, is_own))
                    add_guard(own, static_branch_jumps(at, candidate_.position.address), jumps);
                else if (const Expr token = may_keep && can_probe(next[jumps ? 1 : 0])
                                                ? came_from_static_branch(at, jumps)
                                                : nullptr)
                    add_guard(own, token, true);
                else
                    return {};
            }
            Sites some = here_or_after(own, next[jumps ? 1 : 0], steps - 1, may_keep);
            if (some.empty() || all.size() + some.size() > most_places)
                return {};
            std::ranges::move(some, std::back_inserter(all));
        }
        return all;
    }

    const Candidate& candidate_;
    const Function& function_;
    const Image& image_;
    const Arch& arch_;
    const Flow& flow_;
    const Spec& spec_;
    bool by_breakpoint_;
};

// For an address that the user chose, or that has no DWARF.
Sites with_breakpoint(Site site, const Arch& arch) {
    const Expr counter = expr::plus(expr::reg(arch.program_counter), arch.kernel.kprobe_pc_skew);
    change_trees(
        site, [&](const Expr& tree) { return with_register(tree, arch.program_counter, counter); });
    site.needs_breakpoint = true;
    return {std::move(site)};
}

} // namespace

void set_address(Site& site, const Image& image, const Function* function, u64 address) {
    site.address = image.shown_address(address);
    site.attach_at = image.attach_point(address);
    const auto holders = image.symbols().functions_at(address);
    const auto own = std::ranges::find_if(holders, [&](const Symbol* holder) {
        return parse_symbol_name(holder->name).function == site.function;
    });
    if (!holders.empty()) {
        const Symbol& symbol = own != holders.end() ? **own : *holders[0];
        site.symbol = symbol.name;
        site.offset = address - symbol.address;
        site.has_unique_symbol =
            (image.target()->kind == Target::Kind::Module ||
             (image.target()->kind == Target::Kind::Kernel && site.offset == 0)) &&
            image.symbols().named(symbol.name).size() == 1;
    } else if (function != nullptr) {
        site.symbol = name_of(function->die());
        site.offset = address - function->entry();
    }
}

Keeper keeper_at(const Function& function, u64 address, Expr frame, Expr value) {
    Site at;
    set_address(at, function.image, &function, address);
    return {at.attach_at, fmt::format("{}+{}", at.symbol, at.offset), std::move(frame),
            std::move(value)};
}

std::vector<Site> place_site(Site site, Image& image, const Candidate& candidate,
                             const Spec& spec) {
    const u64 address = candidate.position.address;
    if (!site.skipped && candidate.only_from.empty() && candidate.is_marker() && !spec.is_plain)
        if (const auto other = nearby_jump_site(site, *candidate.function, address))
            site.jump_at = image.attach_point(*other);
    if ((!site.skipped && candidate.only_from.empty()) ||
        site.skipped.code != image.refusal(address).code)
        return {std::move(site)};
    const bool may_break =
        spec.uses_breakpoints && !spec.is_plain && !site.at_return && !image.is_program();
    const auto at = candidate.is_marker() && candidate.function->flow().complete()
                        ? candidate.function->flow().index_of(address)
                        : std::nullopt;
    for (const bool by_breakpoint : {false, true})
        if (at && (may_break || !by_breakpoint) &&
            (by_breakpoint || site.skipped != Reason::Notrace))
            if (Sites placed = SitePlacer(candidate, spec, by_breakpoint).place(site, *at);
                !placed.empty())
                return placed;
    if (!candidate.only_from.empty()) {
        Candidate anywhere = candidate;
        anywhere.only_from.clear();
        site.doubt = site.doubt ? site.doubt : Reason::SharedAddress;
        return place_site(std::move(site), image, anywhere, spec);
    }
    if (may_break && !image.tables().forbids_breakpoint(address))
        return with_breakpoint(std::move(site), image.arch());
    return {std::move(site)};
}

} // namespace probec
