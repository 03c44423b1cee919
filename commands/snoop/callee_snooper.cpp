#include "commands/snoop/callee_snooper.h"

#include "commands/snoop/call_events.h"
#include "commands/snoop/noise.h"
#include "commands/snoop/timing.h"
#include "common/base/text.h"
#include "common/kernel/running.h"
#include "output/decode.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

constexpr size_t most_calls = 50000; // beneath one call

struct TreeNode {
    Event entry;
    std::optional<Event> exit;
    u64 depth = 0;
    u64 began = 0;
    u32 site = 0;
    LinkedAddress function; // of a real call
    bool is_shown = true;
    bool awaits_exit = true;
    std::vector<size_t> children;
};

// A real call that has not returned.
struct RealFrame {
    size_t node = 0;
    size_t owner = 0; // the node that gets its callees: itself, unless it is a .part
    bool is_tail_call = false;
    std::map<size_t, size_t> inlined; // the latest node of each instance
};

// One call of the snooped function.
struct Tree {
    std::deque<TreeNode> nodes;
    std::vector<RealFrame> frames;
};

class CalleeSnooper final : public Client {
public:
    CalleeSnooper(const SnoopOptions& options, SnoopPlan& plan, Resolver& resolver)
        : options_(options), plan_(plan), symbolizer_(resolver, no_tasks_),
          is_excluded_(excluded_by(options)) {}

    void arm(Loader& loader) override { loader_ = &loader; }

    void take(const probec_record& header, Bytes rest, EventMaker& maker,
              Printer& printer) override {
        using Role = SnoopProbe::Role;
        const PlannedSite& planned = plan_.plan.sites.at(header.site);
        const Readings readings(header, rest, planned, maker);
        Sighting seen{planned.site, plan_.probes[planned.probe], readings,
                      event_from(header, Event::Kind::Entry, maker.origin_of(header.site))};
        const u64 task = readings.number(task_argument);
        const std::pair context(task, seen.event.in_interrupt);
        std::vector<Tree>& trees = trees_[context];
        const bool is_entry = header.kind == PROBEC_RECORD_ENTRY || !planned.site.at_return;
        if (seen.probe.role == Role::Call && is_entry) {
            if (header.stack_bytes != 0)
                seen.event.stack = maker.stack(header, rest);
            begin_tree(trees.emplace_back(), seen, header.site);
        }
        if (!trees.empty() && seen.probe.role >= Role::SwitchOut)
            times_.note_switch(task, header.time, seen.probe.role == Role::SwitchOut);
        else if (!trees.empty())
            times_.note_hit(task, header.time);
        if (seen.probe.role == Role::Call && !is_entry)
            end_tree(trees, seen, printer);
        else if (seen.probe.role == Role::Callees && !trees.empty())
            is_entry ? enter(trees.back(), seen, header.site)
                     : leave(trees.back(), seen, header.site);
        if (trees.empty()) {
            trees_.erase(context);
            if (!context.second)
                times_.forget(task);
        }
    }

    void finish(Printer& printer, std::vector<Diagnostic>& losses) override {
        for (auto& [context, trees] : trees_)
            for (Tree& tree : trees)
                if (options_.condition.empty())
                    print_node(tree, 0, printer);
        times_.report_cost();
        if (dropped_ != 0)
            losses.push_back(diagnose(fmt::format("left out {} beneath calls that had more than {}",
                                                  counted(dropped_, "call"), most_calls)));
    }

private:
    const Origin& origin_for(const Sighting& seen, const std::string& name) {
        Origin origin = *seen.event.origin;
        origin.name = name;
        return origins_.try_emplace({seen.event.origin, name}, std::move(origin)).first->second;
    }

    void begin_tree(Tree& tree, Sighting seen, u32 site) {
        seen.event.origin = &origin_for(seen, seen.site.function);
        tree.nodes.push_back({.entry = entry_event(seen, 0, options_),
                              .began = seen.readings.number(began_argument),
                              .site = site,
                              .function = plan_.roots[site]});
        tree.frames.emplace_back();
    }

    void end_tree(std::vector<Tree>& trees, Sighting seen, Printer& printer) {
        const auto own = std::ranges::find(trees, seen.readings.number(began_argument),
                                           [](const Tree& tree) { return tree.nodes[0].began; });
        if (own == trees.end())
            return;
        close_frames(*own, 0, seen);
        seen.event.origin = own->nodes[0].entry.origin;
        set_exit(own->nodes[0], return_event(seen, 0, options_), seen);
        if (seen.readings.number(verdict_argument) != 0)
            print_node(*own, 0, printer);
        trees.erase(own, trees.end());
    }

    static Snapshot registers_of(const Sighting& seen) {
        const Arch& arch = *seen.site.target->arch;
        Snapshot registers;
        for (const u32 number : arch.argument_registers)
            registers[number] = {seen.readings.number('%' + arch.find_register(number)->name), 64};
        return registers;
    }

    static Value value_from(const Argument& argument, const Snapshot& registers) {
        const auto bits = value_in(argument, registers);
        return bits ? scalar_value(*argument.type, *bits) : Value{};
    }

    // The function that a call through a pointer went to, and its name.
    std::pair<LinkedAddress, std::string> target_of(const Sighting& seen,
                                                    const CalleeSite& callee) {
        const auto* pointer = std::get_if<Value::Pointer>(&seen.readings.find(target_argument)->is);
        if (pointer == nullptr || pointer->symbol.empty())
            return {{}, to_text(*seen.readings.find(target_argument))};
        LinkedAddress linked;
        if (Image& image = *callee.frame.image; !image.is_program())
            symbolizer_.kernel_symbol(pointer->address, linked);
        else if (const auto named = image.symbols().named(pointer->symbol);
                 named.size() == 1 && named[0]->is_function())
            linked = {&image, named[0]->address};
        return {linked, std::string(parse_symbol_name(pointer->symbol).function)};
    }

    // Returns whether the function has sites that were not probed until now.
    bool probe_beneath(LinkedAddress function, u64 depth) {
        const size_t first = plan_.plan.sites.size();
        std::vector<CalleeSite> found = plan_.finder->beneath(function, static_cast<u32>(depth));
        if (found.empty() || first + found.size() > 2 * limits::callee_sites)
            return !found.empty();
        plan_.add_callees(std::move(found));
        plan_.plan.skip(
            loader_->attach(attach_points(plan_.plan, first, {[](Feature) { return false; }})));
        probed_at_[{function.image, function.address}] = monotonic_time();
        return true;
    }

    void describe_real_call(TreeNode& node, Sighting& seen, const CalleeSite& callee) {
        std::string name = seen.site.function;
        node.function = callee.callee;
        const bool is_indirect = seen.readings.find(target_argument) != nullptr;
        if (is_indirect) {
            std::tie(node.function, name) = target_of(seen, callee);
            node.is_shown &= !is_excluded_(name);
        }
        seen.event.origin = &origin_for(seen, name);
        node.entry = entry_event(seen, node.depth, options_);
        if (!node.is_shown)
            return;
        const Snapshot registers = registers_of(seen);
        for (const Argument& argument : plan_.finder->signature(node.function).arguments)
            if (!argument.hidden)
                node.entry.arguments.push_back({argument.name, value_from(argument, registers)});
        if (is_indirect)
            node.entry.details.push_back({"indirect", {true}});
        if (node.depth < options_.call_depth &&
            (probe_beneath(node.function, options_.call_depth - node.depth) ||
             probed_at_[{node.function.image, node.function.address}] > node.entry.time))
            node.entry.details.push_back(
                {"note", word("the calls beneath it were not probed yet")});
        else if (node.function.image == nullptr)
            node.entry.details.push_back(
                {"note", word("it is in another file, so its arguments are not known")});
    }

    void enter(Tree& tree, Sighting seen, u32 site) {
        const CalleeSite& callee = plan_.callees.at(site);
        // A call whose return has no probe has ended once its caller goes on.
        while (tree.frames.size() > 1 &&
               tree.nodes[tree.frames.back().node].function != callee.frame &&
               !tree.nodes[tree.frames.back().node].awaits_exit &&
               !tree.frames.back().is_tail_call &&
               tree.nodes[tree.frames[tree.frames.size() - 2].node].function == callee.frame)
            tree.frames.pop_back();
        RealFrame& frame = tree.frames.back();
        // The site's function may have been called from one that is not probed.
        if (tree.nodes[frame.node].function != callee.frame)
            return;
        if (tree.nodes.size() == most_calls) {
            dropped_++;
            return;
        }
        const auto inlined = frame.inlined.find(callee.parent);
        const size_t parent = inlined != frame.inlined.end() ? inlined->second : frame.owner;
        const size_t index = tree.nodes.size();
        const u64 depth = tree.nodes[parent].depth + 1;
        TreeNode& node = tree.nodes.emplace_back(
            TreeNode{.depth = depth,
                     .began = seen.readings.number(began_argument),
                     .site = site,
                     .is_shown = depth <= options_.call_depth && tree.nodes[parent].is_shown &&
                                 !callee.is_piece,
                     .awaits_exit = seen.site.at_return});
        tree.nodes[parent].children.push_back(index);
        if (callee.instance == 0) {
            describe_real_call(node, seen, callee);
            tree.frames.push_back({index, callee.is_piece ? parent : index, callee.is_tail_call});
            return;
        }
        seen.event.origin = &origin_for(seen, seen.site.function);
        node.entry = entry_event(seen, depth, options_);
        node.entry.details.push_back({"inlined", {true}});
        frame.inlined[callee.instance] = index;
    }

    void set_exit(TreeNode& node, Event exit, const Sighting& seen) const {
        exit.origin = node.entry.origin;
        std::erase_if(exit.details, [](const NamedValue& one) { return one.name == "duration"; });
        times_.add_times(exit.details, seen.readings.number(task_argument),
                         {node.began, exit.time});
        node.exit = std::move(exit);
    }

    void end_real_call(TreeNode& node, const Sighting& seen) const {
        Event exit = seen.event;
        exit.kind = Event::Kind::Return;
        exit.details = {{"event", word("return")}, {"depth", {node.depth}}};
        const Snapshot result{{seen.site.target->arch->result_registers[0],
                               {seen.readings.number(result_register_argument), 64}}};
        for (const Argument& argument : node.is_shown
                                            ? plan_.finder->signature(node.function).arguments
                                            : std::vector<Argument>{})
            if (argument.name == result_argument && argument.reason != Reason::NoResult)
                exit.details.push_back({"ret", result_of(value_from(argument, result))});
        if (node.function.image == nullptr)
            exit.details.push_back({"ret", {}});
        set_exit(node, std::move(exit), seen);
    }

    // Ends the frame at `index`, and with it those that it reached by tail calls.
    void close_frames(Tree& tree, size_t index, const Sighting& seen) const {
        for (size_t tail = index + 1; tail < tree.frames.size() && tree.frames[tail].is_tail_call;
             tail++)
            end_real_call(tree.nodes[tree.frames[tail].node], seen);
        tree.frames.resize(std::max<size_t>(index, 1));
    }

    void leave(Tree& tree, const Sighting& seen, u32 site) const {
        const u64 began = seen.readings.number(began_argument);
        const auto node =
            std::ranges::find_if(tree.nodes | std::views::reverse, [&](const TreeNode& one) {
                return one.began <= began && (one.began < began || one.site == site);
            });
        if (node == tree.nodes.rend() || node->began != began)
            return;
        if (plan_.callees.at(site).instance != 0) {
            set_exit(*node, return_event(seen, node->depth, options_), seen);
            return;
        }
        end_real_call(*node, seen);
        const auto frame = std::ranges::find_if(
            tree.frames, [&](const RealFrame& one) { return &tree.nodes[one.node] == &*node; });
        if (frame != tree.frames.end())
            close_frames(tree, static_cast<size_t>(frame - tree.frames.begin()), seen);
    }

    static void print_node(Tree& tree, size_t index, Printer& printer) {
        TreeNode& node = tree.nodes[index];
        if (!node.is_shown)
            return;
        if (!node.exit && find_value(node.entry.details, "note") == nullptr)
            node.entry.details.push_back(
                {"note", word(node.awaits_exit ? "its return was not seen"
                                               : "its return cannot be observed")});
        printer.add(std::move(node.entry));
        for (const size_t child : node.children)
            print_node(tree, child, printer);
        if (node.exit)
            printer.add(std::move(*node.exit));
    }

    const SnoopOptions& options_;
    SnoopPlan& plan_;
    TaskTable no_tasks_;
    Symbolizer symbolizer_;
    std::function<bool(std::string_view)> is_excluded_;
    Loader* loader_ = nullptr;
    CallTimes times_;
    std::map<std::pair<const Origin*, std::string>, Origin> origins_;
    std::map<std::pair<u64, bool>, std::vector<Tree>>
        trees_; // by task and interrupt; the innermost is last
    std::map<std::pair<const Image*, u64>, u64> probed_at_; // when each late function got its sites
    u64 dropped_ = 0;
};

} // namespace

std::unique_ptr<Client> callee_snooper(const SnoopOptions& options, SnoopPlan& plan,
                                       Resolver& resolver) {
    return std::make_unique<CalleeSnooper>(options, plan, resolver);
}

} // namespace probec
