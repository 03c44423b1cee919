#include "probes/code/inlined_exits.h"

#include "probes/locations/frame.h"
#include "probes/sites/entry_markers.h"

#include <algorithm>

namespace probec {
namespace {

// The instructions from which one of the call's own can be reached without passing an entry.
std::vector<bool> unfinished_at(const Function& function, size_t instance,
                                const std::set<u64>& entries) {
    const Flow& flow = function.flow();
    std::vector<bool> is_unfinished(flow.instructions().size());
    const auto mark = [&](Flow::Index at) {
        const bool is_new = !is_unfinished[at];
        is_unfinished[at] = true;
        return is_new && !entries.contains(flow.instructions()[at].address);
    };
    for (Flow::Index at = 0; at < is_unfinished.size(); at++)
        if (covers(function.ranges(instance), flow.instructions()[at].address) &&
            flow.instructions()[at].kind != Instruction::Kind::Padding && mark(at))
            flow.walk_back(at, mark);
    return is_unfinished;
}

// The CFA, as a register and an offset from it.
std::optional<std::pair<Expr, u64>> frame_rule_at(const Function& function, u64 address) try {
    const Expr frame = Frame(function, {address}).call_frame_address();
    if (frame->op == Op::Add && frame->operands[0]->op == Op::Register)
        return std::pair(frame->operands[0], frame->operands[1]->value);
    return frame->op == Op::Register ? std::optional(std::pair(frame, u64{0})) : std::nullopt;
} catch (const ValueUnavailable&) {
    return std::nullopt;
}

} // namespace

void find_inlined_exits(Site& site, const Candidate& entry) {
    const Function& function = *entry.function;
    const Flow& flow = function.flow();
    const Image& image = function.image;
    const auto start = flow.index_of(entry.position.address);
    const auto frame = frame_rule_at(function, entry.position.address);
    const Reason refusal = std::exchange(site.skipped, Reason::NoInlinedExit);
    if (!start || !flow.complete() || !frame || !entry.has_instance())
        return;
    std::set<u64> entries{entry.position.address};
    for (const EntryMarker& marker : entry_markers(function, entry.instance))
        if (marker.instance == entry.instance)
            entries.insert(marker.position.address);
    const std::vector<bool> is_unfinished = unfinished_at(function, entry.instance, entries);

    bool is_possible = true;
    const auto add_exit = [&](u64 address) {
        const auto own = frame_rule_at(function, address);
        const u64 offset = own ? own->second - frame->second : 0;
        is_possible &= own && equal(own->first, frame->first) &&
                       extend_bits(offset, 16, true) == offset && !image.refusal(address);
        site.exits.push_back(
            {.attach_at = image.attach_point(address), .stack_offset = static_cast<i16>(offset)});
    };
    const auto goes_on = [&](Flow::Index at) {
        const Instruction& here = flow.instructions()[at];
        const bool leaves = here.kind == Instruction::Kind::Return || flow.jumps_out(at);
        if (leaves && here.kind != Instruction::Kind::Return && is_unfinished[at])
            site.unseen_exit = Reason::OpaqueTailCall;
        // The entry runs first at its address, so it cannot also end the last call.
        if (entries.contains(here.address) && at != *start)
            is_possible = false;
        if ((is_unfinished[at] && here.kind != Instruction::Kind::Return) ||
            (image.refusal(here.address) && !leaves))
            return true;
        add_exit(here.address);
        return false;
    };
    // A call with no instructions ends at once, and its exit is the one after its entry.
    if (flow.instructions()[*start].kind == Instruction::Kind::Return)
        return;
    flow.walk_on(*start, [&](Flow::Index at) {
        is_possible &= at != *start || !entry.only_from.empty();
        return is_possible && goes_on(at);
    });
    if (!is_possible || site.exits.empty() ||
        (!is_unfinished[*start] && flow.instructions()[*start].kind == Instruction::Kind::Call)) {
        site.exits.clear();
        return;
    }
    site.skipped = refusal;
    site.call_key = frame->first;
}

} // namespace probec
