#include "probes/paths/causes.h"

#include "common/model/errno_names.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

constexpr size_t most_causes = 24;
constexpr size_t most_questions = 1000;
constexpr size_t deepest_untraced = 3;

bool is_same_link(const Link& a, const Link& b) {
    return a.call->function == b.call->function && a.kind == b.kind && a.address == b.address &&
           a.value == b.value && a.test.has_value() == b.test.has_value() &&
           (!a.test || a.test->address == b.test->address);
}

bool may_return_error(const TracedCall& call) {
    BtfTypes* types = call.function.image != nullptr ? call.function.image->btf() : nullptr;
    const auto prototype =
        types != nullptr && call.name.find("resched") == std::string::npos
            ? types->prototype(std::string(parse_symbol_name(call.name).function))
            : std::nullopt;
    return prototype &&
           (prototype->result->kind == Type::Kind::Pointer || prototype->result->is_signed);
}

void keep_common(RegisterFacts& kept, const RegisterFacts& other) {
    for (size_t i = 0; i < kept.size(); i++)
        if (kept[i].bits != other[i].bits || kept[i].width != other[i].width)
            kept[i] = {};
}

void add_cause(std::vector<Cause>& causes, Cause cause) {
    const auto same = std::ranges::find_if(
        causes, [&](const Cause& known) { return std::ranges::equal(known, cause, is_same_link); });
    if (same == causes.end() && causes.size() < most_causes)
        causes.push_back(std::move(cause));
    else if (same == causes.end())
        causes[0][0].is_doubtful = true;
    else
        for (size_t i = 0; i < cause.size(); i++) {
            Link& kept = (*same)[i];
            keep_common(kept.arguments, cause[i].arguments);
            if (kept.test && kept.test->compared_at != cause[i].test->compared_at)
                kept.test->registers = {};
            else if (kept.test)
                keep_common(kept.test->registers, cause[i].test->registers);
        }
}

} // namespace

struct CauseFinder::Question {
    const TracedCall& call;
    const MachineState& before;
    u64 value = 0;
    std::optional<u32> pointer; // see PathFinder::paths
    bool is_stored = false;     // the value is what the call stored through that
    size_t untraced_depth = 0;
};

class CauseFinder::InCall {
public:
    InCall(CauseFinder& owner, const Question& question, PathFinder& finder)
        : owner_(owner), question_(question), finder_(finder),
          graph_(finder.paths(question.call, question.before, question.pointer)) {}

    Answers find() {
        // With no path for these arguments, but one for others, it is the caller's path that is
        // wrong.
        if (graph_.code == nullptr ||
            (graph_.endings.empty() &&
             (!graph_.is_whole || finder_.paths(question_.call, {}).endings.empty())))
            return without_paths();
        std::map<Fact, std::vector<size_t>> ends;
        for (const PathGraph::Ending& ending : graph_.endings)
            if (const Fact& fact = question_.is_stored ? ending.stored : ending.result; fits(fact))
                ends[fact].push_back(ending.node);
        for (const auto& [fact, nodes] : ends)
            follow(fact, nodes);
        // A recorded result is a fact, so if no path gives it, the trace was misread.
        const bool is_known =
            question_.call.result && !question_.is_stored && is_error(question_.value);
        if (found_.causes.empty() && (!graph_.is_whole || (is_known && found_.unlikely.empty() &&
                                                           found_.parameters.empty())))
            return without_paths();
        return std::move(found_);
    }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const {
        return graph_.code->instruction(at).address;
    }

    [[nodiscard]] bool fits(const Fact& fact) const {
        if (fact.source == Fact::Source::Stack ||
            (question_.is_stored && fact.source == Fact::Source::Unknown))
            return false;
        if (fact.width != 0)
            return extend_bits(fact.bits ^ question_.value, std::min<u64>(fact.width, 32), false) ==
                   0;
        return !fact.is_not_error && (question_.value != 0 || fact.nonzero == 0);
    }

    [[nodiscard]] Link link(Link::Kind kind, u64 address) const {
        return {.call = &question_.call,
                .kind = kind,
                .address = address,
                .value = question_.value,
                .arguments = graph_.arguments,
                .is_doubtful = !graph_.is_whole};
    }

    // The results alone still tell which callee the value probably came from. Where they were not
    // recorded, only a function's very last call is likely to have given it.
    Answers without_paths() {
        Link own = link(Link::Kind::Opaque, 0);
        const auto& calls = question_.call.calls;
        const auto last =
            std::ranges::find_if(calls.rbegin(), calls.rend(), [&](const TracedCall* one) {
                return one->result ? static_cast<u32>(*one->result ^ question_.value) == 0
                                   : !question_.call.result && one == calls.back() &&
                                         may_return_error(*one);
            });
        if (last == calls.rend() || !is_error(question_.value))
            return {{{own}}};
        own.address = (*last)->is_tail_call || (*last)->is_inferred() || graph_.code == nullptr
                          ? 0
                          : (*last)->site - 1;
        Answers inner = owner_.answer({**last, {}, question_.value});
        if (inner.causes.empty())
            inner.causes.emplace_back();
        for (Cause& cause : inner.causes)
            cause.insert(cause.begin(), own);
        return {std::move(inner.causes)};
    }

    void follow(const Fact& fact, const std::vector<size_t>& ends) {
        if (fact.source == Fact::Source::Parameter) {
            found_.parameters.insert(fact.at);
        } else if (fact.source == Fact::Source::Result || fact.source == Fact::Source::Stored) {
            follow_call(fact, ends);
        } else if (fact.source == Fact::Source::Constant ||
                   (fact.width != 0 && question_.value == 0 &&
                    fact.source == Fact::Source::Computed)) {
            find_tests(fact, ends);
        } else {
            const Link read = link(Link::Kind::Read, address_of(fact.at));
            const bool is_located = fact.source == Fact::Source::Computed;
            add_cause(is_located &&
                              (fact.width != 0 || (fact.nonzero != 0 && !is_arithmetic(fact.at)))
                          ? found_.causes
                          : found_.unlikely,
                      {is_located ? read : link(Link::Kind::Opaque, 0)});
        }
    }

    // A sum or a mask is a count or an address. An error in memory is loaded, and perhaps negated.
    [[nodiscard]] bool is_arithmetic(Flow::Index at) const {
        return std::ranges::any_of(
            graph_.code->operations[at].semantics.results, [](const Semantics::Result& result) {
                const Node* tree = result.value->op == Op::Extend ? result.value->operands[0].get()
                                                                  : result.value.get();
                return tree->op > Op::Select &&
                       (tree->op != Op::Subtract || constant_of(tree->operands[0]) != 0);
            });
    }

    // The nodes that make the call from which `fact` comes, on the paths to `ends`.
    [[nodiscard]] std::vector<size_t> calls_for(const Fact& fact,
                                                const std::vector<size_t>& ends) const {
        std::vector<size_t> calls;
        const auto is_call = [&](size_t node) { return graph_.nodes[node].last == fact.at; };
        std::ignore = graph_.leading_to(ends, [&](const PathNode::Edge& edge) {
            if (is_call(edge.from) && std::ranges::count(calls, edge.from) == 0)
                calls.push_back(edge.from);
            return is_call(edge.from);
        });
        std::ranges::copy_if(ends, std::back_inserter(calls), is_call);
        return calls;
    }

    // Null for a function that is not worth looking into.
    const TracedCall* callee_of(const Fact& fact) {
        if (fact.call != 0)
            return question_.call.calls[fact.call - 1];
        const LinkedAddress callee = graph_.code->operations[fact.at].callee;
        if (callee.image == nullptr || question_.untraced_depth == deepest_untraced ||
            !owner_.search_.has_source(callee))
            return nullptr;
        // It made no traced call, unless two of its calls in a row were taken for one.
        return &owner_.untraced(callee, question_.call.is_traced &&
                                            std::ranges::count(question_.call.calls, callee,
                                                               &TracedCall::function) == 0);
    }

    Answers ask(const TracedCall& callee, const Fact& fact, size_t node, u64 value) {
        const bool is_stored = fact.source == Fact::Source::Stored;
        return owner_.answer(
            {callee, passed_to(callee, graph_.code->operations[fact.at], graph_.nodes[node].state),
             value, is_stored ? std::optional<u32>(fact.argument) : std::nullopt, is_stored,
             fact.call != 0 ? 0 : question_.untraced_depth + 1});
    }

    void follow_call(const Fact& fact, const std::vector<size_t>& ends) {
        const TracedCall* callee = callee_of(fact);
        if (callee == nullptr) {
            add_cause(fact.nonzero != 0 ? found_.causes : found_.unlikely,
                      {link(Link::Kind::Read, address_of(fact.at))});
            return;
        }
        const Link passed = link(Link::Kind::Passed, address_of(fact.at));
        for (const size_t node : calls_for(fact, ends)) {
            Answers inner = ask(*callee, fact, node, question_.value);
            for (const auto& [from, to] : {std::pair(&inner.causes, &found_.causes),
                                           std::pair(&inner.unlikely, &found_.unlikely)})
                for (Cause& cause : *from) {
                    cause.insert(cause.begin(), passed);
                    add_cause(*to, std::move(cause));
                }
            for (const u32 number : inner.parameters)
                if (const Fact& given = graph_.nodes[node].state.registers.at(number);
                    fits(given) && followed_.emplace(node, given).second)
                    follow(given, {node});
        }
    }

    [[nodiscard]] bool is_deciding(const PathNode::Edge& edge, const Fact& fact) {
        const PathNode& node = graph_.nodes[edge.from];
        const auto is_own = [](const Fact& operand) {
            return operand.source == Fact::Source::Constant && operand.width != 0;
        };
        if (!node.is_choice || (graph_.code->operations[node.last].semantics.condition &&
                                is_own(node.state.left) && is_own(node.state.right)))
            return false;
        const auto [known, is_new] = deciding_.try_emplace({edge.from, edge.way});
        const Fact value{.bits = question_.value, .width = fact.width != 0 ? fact.width : u8{32}};
        for (size_t way = 0; is_new && way < PathFinder::ways_at(*graph_.code, node.last); way++)
            known->second |= way != edge.way && !finder_.always_returns(graph_, edge.from, way,
                                                                        value, question_.is_stored);
        return known->second;
    }

    void find_tests(const Fact& fact, const std::vector<size_t>& ends) {
        std::set<size_t> tests;
        const std::vector<bool> undecided =
            graph_.leading_to(ends, [&](const PathNode::Edge& edge) {
                if (!is_deciding(edge, fact))
                    return false;
                tests.insert(edge.from);
                // The edge may have shown what the tested call returned.
                shown_[edge.from] = edge.way;
                return true;
            });
        Link made = link(Link::Kind::Made, address_of(fact.at));
        if (undecided[0])
            add_cause(found_.causes, {made});
        for (const size_t node : tests) {
            made.test = test_at(graph_, node);
            for (Cause& cause : beneath(node, made.tested_call)) {
                cause.insert(cause.begin(), made);
                add_cause(found_.causes, std::move(cause));
            }
        }
    }

    // The causes of the callee's error, or false or null result, that the node tests. Otherwise one
    // that is empty.
    std::vector<Cause> beneath(size_t node, u64& tested_call) {
        MachineState state = graph_.nodes[node].state;
        const Flow::Index at = graph_.nodes[node].last;
        Machine(*graph_.code, finder_.error()).assume(state, at, shown_[node] != 0);
        const Fact& fact = state.left.source == Fact::Source::Result ? state.left : state.right;
        const u64 value = extend_bits(fact.bits, std::min<u64>(fact.width, 32), true);
        const bool is_of_failure =
            fact.source == Fact::Source::Result && fact.width != 0 &&
            graph_.code->operations[at].semantics.condition &&
            (is_error(value) ? is_error(fact.bits) || fact.bits >> 32 == 0 : fact.bits == 0);
        const TracedCall* callee = is_of_failure ? callee_of(fact) : nullptr;
        tested_call = callee != nullptr ? address_of(fact.at) : 0;
        if (callee == nullptr)
            return {{}};
        std::vector<Cause> causes;
        for (const size_t call : calls_for(fact, {node}))
            for (Cause& cause : ask(*callee, fact, call, value).causes)
                add_cause(causes, std::move(cause));
        return causes.empty() ? std::vector<Cause>{{{.call = callee, .value = value}}} : causes;
    }

    CauseFinder& owner_;
    const Question& question_;
    PathFinder& finder_;
    const PathGraph& graph_;
    Answers found_;
    std::set<std::pair<size_t, Fact>> followed_;
    std::map<std::pair<size_t, size_t>, bool> deciding_;
    std::map<size_t, size_t> shown_; // the way that each deciding node took
};

bool is_error(u64 value) {
    return value >= static_cast<u64>(-highest_errno);
}

Test test_at(const PathGraph& graph, size_t node) {
    const PathNode& own = graph.nodes[node];
    const Flow::Index compared = own.state.compared_at.value_or(own.last);
    const bool is_here = compared >= own.first && compared < own.last;
    return {graph.code->instruction(own.last).address,
            graph.code->instruction(is_here ? compared : own.last).address,
            is_here ? own.compared : own.state.registers, own.hit};
}

std::pair<MachineState, std::optional<u32>> state_before(const CauseSearch& search) {
    MachineState state;
    for (const auto& [offset, value] : search.user_registers)
        state.slots.push_back({callers_object + offset,
                               8,
                               {.bits = value, .width = 64, .source = Fact::Source::Parameter}});
    return {state, search.user_registers.empty()
                       ? std::nullopt
                       : std::optional(host_arch().argument_registers[0])};
}

const TracedCall& CauseFinder::untraced(LinkedAddress function, bool made_no_calls) {
    const auto known = std::ranges::find_if(untraced_, [&](const TracedCall& one) {
        return one.function == function && one.is_traced == made_no_calls;
    });
    if (known != untraced_.end())
        return *known;
    untraced_.push_back(inferred_call(function));
    untraced_.back().is_traced = made_no_calls;
    return untraced_.back();
}

CauseFinder::Answers CauseFinder::answer(const Question& question) {
    if (answers_.size() > most_questions)
        return {{{{.call = &question.call, .value = question.value}}}};
    PathFinder& finder = finders_
                             .try_emplace(question.value, search_.codes, search_.tree,
                                          search_.probed, question.value)
                             .first->second;
    const std::pair key(&finder.paths(question.call, question.before, question.pointer),
                        question.is_stored);
    if (const TracedCall& call = question.call;
        call.is_inferred() && call.is_traced && !call.calls.empty() && key.first->endings.empty())
        return answer({untraced(call.function, false), question.before, question.value,
                       question.pointer, question.is_stored, 1});
    // The empty entry ends a recursion of functions that were not traced.
    if (answers_.try_emplace(key).second) {
        Answers found = InCall(*this, question, finder).find();
        answers_[key] = std::move(found);
    }
    return answers_[key];
}

std::vector<Cause> CauseFinder::causes(u64 value) {
    const TracedCall& root = search_.tree.calls[0];
    const auto [before, pointer] = state_before(search_);
    Answers answers = answer({root, before, value, pointer});
    std::ranges::stable_partition(answers.causes, [](const Cause& cause) {
        return std::ranges::count(cause, Link::Kind::Made, &Link::kind) != 0;
    });
    if (!answers.causes.empty())
        return std::move(answers.causes);
    for (Cause& cause : answers.unlikely)
        cause.back().is_doubtful = true;
    return !answers.unlikely.empty() ? std::move(answers.unlikely)
                                     : std::vector<Cause>{{{.call = &root, .value = value}}};
}

} // namespace probec
