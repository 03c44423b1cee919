#include "probes/paths/path_graph.h"

#include "common/model/errno_names.h"

#include <algorithm>

namespace probec {
namespace {

// The states at one instruction, past which their details are dropped, and the search gives up.
constexpr size_t crowded = 12;
constexpr size_t overcrowded = 300;
constexpr size_t most_nodes = 30000;
// The result of an earlier call rarely matters: the calls after it show what it was.
constexpr size_t last_calls_followed = 5;
constexpr size_t nodes_for_following = 20000;

bool looks_like_result(const Fact& fact) {
    return static_cast<u32>(fact.bits + highest_errno) <= highest_errno + 1;
}

bool has_condition(const MachineCode& code, Flow::Index at) {
    return code.operations[at].semantics.condition != nullptr;
}

// Takes one way from an instruction that is no call. Nothing if the state rules it out. Way 0 is
// for a condition that fails, and without one, for the next instruction.
std::optional<Flow::Index> take_way(const MachineCode& code, const Machine& machine,
                                    MachineState& state, Flow::Index at, size_t way) {
    const std::vector<Flow::Index> next = code.flow.successors(at);
    const Instruction& own = code.instruction(at);
    const bool is_conditional = has_condition(code, at);
    if (next.empty() || (is_conditional && !machine.assume(state, at, way != 0)))
        return std::nullopt;
    machine.run(state, at, !is_conditional || way != 0);
    if (way != 0 && !is_conditional && own.kind == Instruction::Kind::Plain)
        machine.fault(state, at);
    return next[std::min(way, next.size() - 1)];
}

} // namespace

class PathFinder::Search {
public:
    Search(PathFinder& finder, PathGraph& graph, const TracedCall& call, bool is_strict)
        : finder_(finder), graph_(graph), code_(*graph.code), arch_(code_.image.arch()),
          machine_(code_, finder.error_), call_(call), is_strict_(is_strict) {
        // Code that the kernel has patched in may make calls that the file does not have.
        std::ranges::copy_if(call.calls, std::back_inserter(calls_), [&](const TracedCall* one) {
            if (!call.is_traced || one->is_inferred())
                return call.is_traced && is_strict;
            return one->is_tail_call || one->is_hit() ||
                   std::ranges::any_of(code_.flow.instructions(), [&](const Instruction& own) {
                       return own.end() == one->site && own.kind == Instruction::Kind::Call;
                   });
        });
    }

    void run(const MachineState& entry) {
        arrive(code_.entry, 0, entry, std::nullopt);
        while (!pending_.empty() && graph_.is_whole) {
            const size_t index = pending_.begin()->second;
            pending_.erase(pending_.begin());
            run_node(index);
        }
    }

private:
    void arrive(Flow::Index at, u32 calls, MachineState state, std::optional<PathNode::Edge> edge) {
        machine_.drop_dead(state, at);
        auto& known = nodes_[{at, calls}];
        if (known.size() >= crowded && !known.contains(state))
            state.forget([&](const Fact& fact) {
                const bool is_kept =
                    fact.source == Fact::Source::Constant
                        ? looks_like_result(fact) && (known.size() < 4 * crowded || fact.bits > 1)
                        : fact.source == Fact::Source::Stack ||
                              (fact.source >= Fact::Source::Result && !fact.is_not_error &&
                               (fact.width == 0 || looks_like_result(fact)));
                return !is_kept;
            });
        const auto [node, is_new] = known.try_emplace(state, graph_.nodes.size());
        if (is_new) {
            graph_.nodes.push_back({.first = at, .calls_before = calls, .state = std::move(state)});
            pending_.emplace(std::pair(calls, code_.flow.rank(at)), node->second);
            graph_.is_whole &= known.size() < overcrowded && graph_.nodes.size() < most_nodes;
            finder_.nodes_++;
        }
        if (edge)
            graph_.nodes[node->second].edges.push_back(*edge);
    }

    [[nodiscard]] bool is_probed(Flow::Index at) const {
        return call_.is_traced &&
               std::ranges::count(finder_.probed_,
                                  LinkedAddress{&code_.image, code_.instruction(at).address}) != 0;
    }

    void run_node(size_t index) {
        PathNode& node = graph_.nodes[index];
        node.compared = node.state.registers;
        for (Flow::Index& at = node.last = node.first;; at++) {
            if (code_.operations[at].role != Operation::Role::Plain || ways_at(code_, at) != 1 ||
                !code_.instruction(at).falls_through() || is_probed(at) ||
                code_.flow.basic_block_start(at + 1) == at + 1)
                break;
            if ((code_.operations[at].writes >> arch_.code.flags_register & 1) != 0)
                node.compared = node.state.registers;
            machine_.run(node.state, at, true);
        }
        machine_.compare_in_branch(node.state, node.last);
        u32 calls = node.calls_before;
        if (is_probed(node.last)) {
            if (calls == calls_.size() || !calls_[calls]->is_hit() ||
                calls_[calls]->site != code_.instruction(node.last).address)
                return;
            node.hit = calls_[calls++];
        }
        node.is_choice = ways_at(code_, node.last) > 1;
        for (size_t way = 0; way < ways_at(code_, node.last); way++)
            if (node.hit == nullptr || !has_condition(code_, node.last) ||
                node.hit->step->value == way)
                leave_node({index, way}, calls);
    }

    void leave_node(PathNode::Edge edge, u32 calls) {
        const Flow::Index at = graph_.nodes[edge.from].last;
        const Operation::Role role = code_.operations[at].role;
        MachineState state = graph_.nodes[edge.from].state;
        const bool is_tail_call =
            role == Operation::Role::TailCall && (!has_condition(code_, at) || edge.way != 0);
        if (role == Operation::Role::Return)
            end(edge.from, calls, state);
        else if (role == Operation::Role::Call || is_tail_call)
            make_call(edge, calls, state);
        else if (role != Operation::Role::DeadEnd &&
                 (role != Operation::Role::Warning || finder_.tree_.has_warning))
            if (const auto next = take_way(code_, machine_, state, at, edge.way))
                arrive(*next, calls, std::move(state), edge);
    }

    void end(size_t node, u32 calls, const MachineState& state) {
        Fact result = state.registers[arch_.result_registers[0]];
        if (calls == calls_.size() &&
            (!call_.result || !result.is_known(1) ||
             extend_bits(result.bits ^ *call_.result, result.width, false) == 0))
            graph_.endings.push_back({node, result, state.slot_at(callers_object)});
    }

    void make_call(PathNode::Edge edge, u32 calls, MachineState& before) {
        const Flow::Index at = graph_.nodes[edge.from].last;
        const Operation& operation = code_.operations[at];
        const bool is_tail_call = operation.role == Operation::Role::TailCall;
        if (!machine_.assume(before, at, true))
            return;
        const u32 result = arch_.result_registers[0];
        const std::vector<Flow::Index> next = code_.flow.successors(at);
        const bool is_result_used =
            is_tail_call || (!next.empty() && (code_.operations[next[0]].live >> result & 1) != 0);
        const auto go_on = [&](const TracedCall* callee, const Fact& known) {
            MachineState state = before;
            machine_.run_call(state, at, callee != nullptr ? index_of(callee) : 0);
            if (Fact& own = state.registers[result];
                own.at == at && own.source == Fact::Source::Result)
                std::tie(own.bits, own.width, own.nonzero, own.is_not_error) =
                    std::tie(known.bits, known.width, known.nonzero, known.is_not_error);
            if (is_tail_call)
                end(edge.from, calls + (callee != nullptr), state);
            else if (!next.empty())
                arrive(next[0], calls + (callee != nullptr), std::move(state), edge);
        };
        const TracedCall* callee = calls < calls_.size() ? calls_[calls] : nullptr;
        if (callee != nullptr && is_made_at(*callee, at))
            for (const Fact& known :
                 is_result_used ? results_of(*callee, calls, passed_to(*callee, operation, before))
                                : std::set<Fact>{{}})
                go_on(callee, known);
        if (!call_.is_traced || operation.trace == Operation::Trace::Perhaps ||
            (operation.trace != Operation::Trace::Always && (!is_result_used || !is_strict_)))
            go_on(nullptr, {});
        else if (operation.trace == Operation::Trace::Patched)
            go_on(nullptr, {.width = 64});
    }

    [[nodiscard]] bool is_made_at(const TracedCall& callee, Flow::Index at) const {
        const Operation& operation = code_.operations[at];
        if (callee.is_inferred())
            return operation.callee == callee.function;
        if (callee.is_hit() || callee.is_tail_call != (operation.role == Operation::Role::TailCall))
            return false;
        return callee.is_tail_call ? operation.trace != Operation::Trace::Always ||
                                         operation.callee == callee.function
                                   : callee.site == code_.instruction(at).end();
    }

    [[nodiscard]] u32 index_of(const TracedCall* callee) const {
        return static_cast<u32>(std::ranges::find(call_.calls, callee) - call_.calls.begin()) + 1;
    }

    // What a traced call can have returned: only the bits, and what is ruled out.
    std::set<Fact> results_of(const TracedCall& callee, u32 position, const MachineState& before) {
        if (callee.result)
            return {{.bits = *callee.result, .width = 64}};
        const auto later =
            std::ranges::count_if(std::span(calls_).subspan(position),
                                  [](const TracedCall* one) { return !one->is_hit(); });
        if (static_cast<size_t>(later) > last_calls_followed ||
            finder_.nodes_ > nodes_for_following)
            return {{}};
        const PathGraph& inner = finder_.paths(callee, before);
        std::set<Fact> results;
        for (const PathGraph::Ending& ending : inner.endings) {
            const Fact& own = ending.result;
            if (own.is_known(8) && (looks_like_result(own) || own.width < 32))
                results.insert({.bits = own.bits, .width = own.width});
            else if (own.is_known(32))
                results.insert({.nonzero = 32, .is_not_error = true});
            else
                results.insert({.nonzero = own.nonzero, .is_not_error = own.is_not_error});
        }
        return results.empty() || !inner.is_whole ? std::set<Fact>{{}} : results;
    }

    PathFinder& finder_;
    PathGraph& graph_;
    const MachineCode& code_;
    const Arch& arch_;
    Machine machine_;
    const TracedCall& call_;
    bool is_strict_; // a function that is called through a pointer is taken to be traced
    std::vector<const TracedCall*> calls_;
    std::map<std::pair<Flow::Index, u32>, std::map<MachineState, size_t>> nodes_;
    std::multimap<std::pair<u32, Flow::Index>, size_t> pending_;
};

std::vector<bool>
PathGraph::leading_to(const std::vector<size_t>& ends,
                      const std::function<bool(const PathNode::Edge&)>& is_cut) const {
    std::vector<bool> leads(nodes.size());
    for (std::vector<size_t> pending = ends; !pending.empty();) {
        const size_t node = pending.back();
        pending.pop_back();
        if (leads[node])
            continue;
        leads[node] = true;
        for (const PathNode::Edge& edge : nodes[node].edges)
            if (!is_cut || !is_cut(edge))
                pending.push_back(edge.from);
    }
    return leads;
}

const MachineState& passed_to(const TracedCall& callee, const Operation& call,
                              const MachineState& state) {
    static const MachineState unknown;
    const bool may_differ =
        call.trace == Operation::Trace::Perhaps && call.callee != callee.function;
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): states live in their graph
    return may_differ ? unknown : state;
}

size_t PathFinder::ways_at(const MachineCode& code, Flow::Index at) {
    if (has_condition(code, at))
        return 2;
    return code.operations[at].role != Operation::Role::Plain ? 1 : code.flow.successors(at).size();
}

const PathGraph& PathFinder::paths(const TracedCall& call, const MachineState& before,
                                   std::optional<u32> pointer) {
    const MachineCode* code = codes_.of(call.function);
    const Arch& arch = code != nullptr ? code->image.arch() : host_arch();
    MachineState entry;
    const Fact object{.bits = callers_object, .width = 64, .source = Fact::Source::Stack};
    for (size_t i = 0; i < arch.argument_registers.size(); i++) {
        const u32 number = arch.argument_registers[i];
        const Fact& given = before.registers.at(number);
        Fact& own = entry.registers.at(number) = {.at = number, .source = Fact::Source::Parameter};
        if (call.step != nullptr && call.step->has_arguments && i < call.step->arguments.size())
            std::tie(own.bits, own.width) = std::pair(call.step->arguments[i], u8{64});
        else if (given.is_known(1))
            std::tie(own.bits, own.width) = std::pair(given.bits, given.width);
        own.is_not_error = own.width == 0 && given.is_not_error;
    }
    if (pointer) {
        entry.registers.at(*pointer) = object;
        std::ranges::copy_if(before.slots, std::back_inserter(entry.slots), [](const auto& slot) {
            return slot.fact.source == Fact::Source::Parameter && slot.address >= callers_object;
        });
    }
    entry.registers.at(arch.stack_pointer) = {
        .bits = stack_on_entry, .width = 64, .source = Fact::Source::Stack};
    const auto [known, is_new] = graphs_.try_emplace({&call, entry});
    PathGraph& graph = known->second;
    for (const bool is_strict : {true, false})
        if (is_new && code != nullptr && graph.endings.empty() && graph.is_whole) {
            graph = {.code = code, .arguments = entry.registers};
            Search(*this, graph, call, is_strict).run(entry);
        }
    return graph;
}

bool PathFinder::always_returns(const PathGraph& graph, size_t node, size_t way, const Fact& value,
                                bool is_stored) const {
    constexpr size_t most_states = 2000;
    const MachineCode& code = *graph.code;
    const Machine machine(code, error_);
    const u32 result = code.image.arch().result_registers[0];
    MachineState first = graph.nodes[node].state;
    first.forget([](const Fact& fact) {
        return fact.source != Fact::Source::Constant && fact.source != Fact::Source::Stack;
    });
    std::set<std::pair<Flow::Index, MachineState>> seen;
    std::vector<std::tuple<Flow::Index, size_t, MachineState>> pending{
        {graph.nodes[node].last, way, std::move(first)}};
    while (!pending.empty()) {
        auto [at, own_way, state] = std::move(pending.back());
        pending.pop_back();
        const Operation::Role role = code.operations[at].role;
        const Fact returned = is_stored ? state.slot_at(callers_object) : state.registers[result];
        if (seen.size() > most_states ||
            (role == Operation::Role::TailCall && (own_way != 0 || !has_condition(code, at))) ||
            (role == Operation::Role::Return &&
             (returned.source != Fact::Source::Constant || returned.is_not_error ||
              extend_bits(returned.bits ^ value.bits,
                          std::min({returned.width, value.width, u8{32}}), false) != 0)))
            return false;
        if (role == Operation::Role::Call)
            machine.run_call(state, at, 0);
        const std::optional<Flow::Index> next =
            role == Operation::Role::Call && !code.flow.successors(at).empty() ? at + 1
            : role == Operation::Role::Plain || role == Operation::Role::TailCall
                ? take_way(code, machine, state, at, own_way)
                : std::nullopt;
        if (!next)
            continue;
        if (code.flow.basic_block_start(*next) == *next) {
            machine.drop_dead(state, *next);
            if (!seen.emplace(*next, state).second)
                continue;
        }
        for (size_t later = 0; later < ways_at(code, *next); later++)
            pending.emplace_back(*next, later, state);
    }
    return true;
}

} // namespace probec
