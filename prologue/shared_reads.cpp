#include "prologue/shared_reads.h"

#include <algorithm>
#include <bit>

namespace probec {
namespace {

constexpr u64 widest_span = 64;
constexpr u64 stack_bytes = 160; // stacked on the prologue's frame, never on the handler's

bool has_distance(const Expr& address) {
    return address->op == Op::Add && constant_of(address->operands[1]);
}

const Expr& base_of(const Expr& load) {
    const Expr& address = load->operands[0];
    return has_distance(address) ? address->operands[0] : address;
}

struct Use {
    Expr load;
    size_t count = 1;
};

class LoadCounter {
public:
    // The two branches of a Select are not counted, since most are never evaluated.
    void add(const Expr& tree) {
        if (tree->op == Op::Load && is_counted_again(tree))
            return;
        for (const Expr& operand :
             std::span(tree->operands).first(tree->op == Op::Select ? 1 : tree->operands.size()))
            add(operand);
    }

    // One group for each base address.
    std::vector<std::vector<Use>> groups;

private:
    bool is_counted_again(const Expr& load) {
        // The verifier requires aligned stack loads, and tracepoint fields need no helper call.
        if (!std::has_single_bit(load->value) || distance_of(load) % load->value != 0 ||
            base_of(load)->op == Op::Context)
            return false;
        auto group = std::ranges::find_if(groups, [&](const std::vector<Use>& uses) {
            return uses[0].load->space == load->space &&
                   equal(base_of(uses[0].load), base_of(load));
        });
        if (group == groups.end())
            group = groups.emplace(group);
        const auto known =
            std::ranges::find_if(*group, [&](const Use& use) { return equal(use.load, load); });
        if (known != group->end())
            return ++known->count != 0;
        group->push_back({load});
        return false;
    }
};

void add_windows(std::vector<Use> uses, std::vector<Window>& windows) {
    std::ranges::stable_sort(
        uses, {}, [](const Use& use) { return static_cast<i64>(distance_of(use.load)); });
    for (auto use = uses.begin(); use != uses.end();) {
        const u64 begin = distance_of(use->load);
        Window window{base_of(use->load), use->load->space, {begin, begin}};
        size_t served = 0;
        for (; use != uses.end(); ++use) {
            const u64 offset = distance_of(use->load) - begin;
            if (offset < window.span.end - begin || offset > widest_span - use->load->value)
                break;
            window.loads.push_back(use->load);
            window.span.end = begin + offset + use->load->value;
            served += use->count;
        }
        if (served > 1)
            windows.push_back(std::move(window));
    }
}

} // namespace

u64 distance_of(const Expr& load) {
    const Expr& address = load->operands[0];
    return has_distance(address) ? address->operands[1]->value : 0;
}

std::vector<Window> shared_reads(const Site& site, bool on_entry) {
    LoadCounter census;
    for (const Argument& argument : site.arguments)
        if (argument.location && argument.on_entry == on_entry)
            for (const Expr& tree : trees_of(*argument.location))
                census.add(tree);
    std::vector<Window> windows;
    for (std::vector<Use>& uses : census.groups)
        add_windows(std::move(uses), windows);
    std::ranges::stable_sort(windows, {}, [](const Window& window) { return window.base->weight; });
    u64 room = stack_bytes;
    std::erase_if(windows, [&](const Window& window) {
        const u64 needed =
            round_up(window.span.end - (window.span.begin & ~u64{7}) + window.loads.size(), 8);
        if (needed > room)
            return true;
        room -= needed;
        return false;
    });
    return windows;
}

} // namespace probec
