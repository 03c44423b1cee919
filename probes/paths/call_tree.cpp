#include "probes/paths/call_tree.h"

#include "probes/symbolize/symbolizer.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

// Parts of the names of functions that run for probec's own probes.
constexpr std::string_view probe_handlers[] = {
    "kprobe", "fprobe", "ftrace", "rethook", "bpf_probe_read", "bpf_trace_run", "trace_call_bpf"};

class TreeBuilder {
public:
    TreeBuilder(Symbolizer& symbolizer, MachineCodes& codes)
        : symbolizer_(symbolizer), codes_(codes) {}

    CallTree build(std::span<const TracedStep> steps) {
        for (const TracedStep& step : steps)
            if (step.kind == TracedStep::Kind::Return)
                hooked_.insert(place_of(step.address).start());
        for (const TracedStep& step : steps) {
            if (step.kind == TracedStep::Kind::Entry)
                enter(step);
            else if (step.kind == TracedStep::Kind::Return)
                leave(step);
            else
                hit(step);
            if (open_.empty())
                break;
        }
        return std::move(tree_);
    }

private:
    struct Place {
        StackFrame frame;
        LinkedAddress linked;
        [[nodiscard]] u64 start() const { return frame.address - frame.offset; }
    };
    struct OpenCall {
        TracedCall* call;
        u64 start;
        u8 level;
    };

    const Place& place_of(u64 address) {
        const auto [known, is_new] = places_.try_emplace(address);
        if (is_new)
            known->second.frame = symbolizer_.kernel_symbol(address, known->second.linked);
        return known->second;
    }

    // The innermost open call whose function has this place.
    [[nodiscard]] std::optional<size_t> holder_of(const Place& place) const {
        const std::string_view name = place.frame.symbol;
        const size_t cold = name.find(".cold");
        for (size_t i = open_.size(); i-- > 0;)
            if (cold != std::string_view::npos ? name.substr(0, cold) == open_[i].call->name
                                               : open_[i].start == place.start())
                return i;
        return std::nullopt;
    }

    // The open call that jumped to `callee`, of those from `first` on.
    std::optional<size_t> jumper_to(const TracedCall& callee, size_t first) {
        // A return probe replaces the return address.
        const std::string& parent = place_of(callee.step->value).frame.symbol;
        const bool is_hooked = parent == "return_to_handler" || parent == "arch_rethook_trampoline";
        for (size_t i = open_.size(); i-- > first;) {
            const TracedCall& open = *open_[i].call;
            const MachineCode* code =
                open.is_inferred() || is_hooked || open.step->value == callee.step->value
                    ? codes_.of(open.function)
                    : nullptr;
            if (open.is_inferred() && code != nullptr && code->jumps_to(callee.function))
                return i;
            if (open.is_inferred() || (!is_hooked && open.step->value != callee.step->value))
                continue;
            // A call that seems open may have ended unseen, unless its return is probed. In an
            // interrupt of another probe's handler, a probed return is unseen too.
            if (is_hooked && !hooked_.empty() && !open.is_tail_call &&
                !hooked_.contains(open_[i].start) &&
                (code == nullptr || !code->jumps_to(callee.function)))
                continue;
            if (open.name != callee.name &&
                (code == nullptr || code->jumps_to(callee.function) ||
                 (code->has_indirect_tail_call() &&
                  (first == open_.size() || open_[first].call->name != callee.name))))
                return i;
            if (!is_hooked)
                break;
        }
        return std::nullopt;
    }

    void enter(const TracedStep& step) {
        while (!open_.empty() && open_.back().level > step.level)
            open_.pop_back();
        const Place& own = place_of(step.address);
        const Place& caller = place_of(step.value - 1);
        TracedCall& call = tree_.calls.emplace_back(
            TracedCall{.name = own.frame.symbol,
                       .module = own.frame.object != "vmlinux" ? own.frame.object : "",
                       .function = {own.linked.image, own.linked.address - own.frame.offset},
                       .site = caller.linked.address + 1,
                       .step = &step});
        tree_.has_warning |= call.name == "is_valid_bugaddr" || call.name == "__warn";
        auto holder = holder_of(caller);
        const auto jumper = jumper_to(call, holder ? *holder + 1 : 0);
        if (!holder && !jumper)
            holder = infer_call_of(caller, step.level);
        call.is_tail_call = jumper.has_value();
        if (const auto parent = jumper ? jumper : holder;
            parent && open_[*parent].level == step.level)
            adopt(*parent, call);
        open_.push_back({&call, own.start(), step.level});
    }

    // The untraced functions through which `from` can call `to`, from `to` outwards. Empty if none.
    const std::vector<LinkedAddress>& way_between(LinkedAddress from, LinkedAddress to,
                                                  int depth = 0) {
        constexpr int deepest = 3;
        const auto [known, is_new] =
            ways_.try_emplace({from.image, from.address, to.address, depth});
        const MachineCode* code = is_new && depth < deepest ? codes_.of(from) : nullptr;
        const std::vector<LinkedAddress> callees =
            code != nullptr ? code->untraced_callees() : std::vector<LinkedAddress>{};
        if (std::ranges::count(callees, to) != 0)
            return known->second = {to};
        for (const LinkedAddress callee : callees)
            if (known->second = way_between(callee, to, depth + 1); !known->second.empty()) {
                known->second.push_back(callee);
                break;
            }
        return known->second;
    }

    // Opens a call of the untraced function that has `place`, if an open one can have made it.
    std::optional<size_t> infer_call_of(const Place& place, u8 level) {
        const LinkedAddress function{place.linked.image, place.linked.address - place.frame.offset};
        if (function.image == nullptr || function.image->code() == nullptr ||
            function.image->tables().refusal(function.address) == Reason::Noinstr ||
            function.image->symbols().functions_at(function.address).empty() ||
            function.image->tables().is_traceable(
                *function.image->symbols().functions_at(function.address)[0]) ||
            std::ranges::any_of(probe_handlers, [&](std::string_view part) {
                return place.frame.symbol.find(part) != std::string::npos;
            }))
            return std::nullopt;
        for (size_t i = open_.size(); i-- > 0 && open_[i].level == level;) {
            const std::vector<LinkedAddress>& way = way_between(open_[i].call->function, function);
            for (const LinkedAddress one : way | std::views::reverse) {
                TracedCall& call = tree_.calls.emplace_back(inferred_call(one));
                adopt(i++, call);
                open_.push_back({&call, one == function ? place.start() : 0, level});
            }
            if (!way.empty())
                return i;
        }
        return std::nullopt;
    }

    void adopt(size_t parent, TracedCall& call) {
        open_[parent].call->calls.push_back(&call);
        open_.resize(parent + 1);
    }

    void leave(const TracedStep& step) {
        if (const auto own = holder_of(place_of(step.address))) {
            open_[*own].call->result = step.value;
            open_.resize(*own);
        }
    }

    void hit(const TracedStep& step) {
        const Place& place = place_of(step.address);
        if (const auto holder = holder_of(place))
            adopt(*holder, tree_.calls.emplace_back(
                               TracedCall{.site = place.linked.address, .step = &step}));
    }

    Symbolizer& symbolizer_;
    MachineCodes& codes_;
    std::unordered_map<u64, Place> places_;
    std::map<std::tuple<const Image*, u64, u64, int>, std::vector<LinkedAddress>> ways_;
    std::set<u64> hooked_; // the functions that are seen to return
    std::vector<OpenCall> open_;
    CallTree tree_;
};

} // namespace

TracedCall inferred_call(LinkedAddress function) {
    return {.name = function.image->symbols().functions_at(function.address)[0]->name,
            .module = function.image->target()->name,
            .function = function};
}

CallTree call_tree(std::span<const TracedStep> steps, Symbolizer& symbolizer, MachineCodes& codes) {
    return TreeBuilder(symbolizer, codes).build(steps);
}

} // namespace probec
