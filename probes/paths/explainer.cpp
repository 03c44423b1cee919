#include "probes/paths/explainer.h"

#include "common/kernel/running.h"
#include "probes/paths/chain.h"
#include "probes/paths/parting.h"
#include "probes/paths/unloaded_module.h"
#include "probes/sites/catalog.h"

#include <algorithm>

namespace probec {
namespace {

// The last step to make an error, before any that makes a false or null result.
size_t origin_of_chain(const std::vector<ChainStep>& chain) {
    std::optional<size_t> origin;
    for (size_t i = 0; i < chain.size() && (!origin || is_error(chain[i].value)); i++)
        if (chain[i].role == ChainStep::Role::Makes || chain[i].role == ChainStep::Role::Reads)
            origin = i;
    return origin.value_or(chain.size() - 1);
}

bool is_same_place(const ChainStep& a, const ChainStep& b) {
    return a.function == b.function && a.line == b.line && a.test_line == b.test_line;
}

// Marks the steps of `chain` that `other` does not bear out.
void doubt_against(std::vector<ChainStep>& chain, const std::vector<ChainStep>& other) {
    bool agrees = true;
    for (size_t i = 0; i < chain.size(); i++) {
        agrees &= i < other.size() && chain[i].function == other[i].function;
        chain[i].is_sure &=
            agrees && (chain[i].role == other[i].role || chain[i].role == ChainStep::Role::Passes);
        chain[i].is_line_sure &= agrees && chain[i].line == other[i].line;
        if (!agrees || !is_same_place(chain[i], other[i]))
            for (TestedVariable& variable : chain[i].variables)
                variable.value =
                    agrees && chain[i].line == other[i].line ? variable.value : std::nullopt;
    }
}

bool is_loaded(const std::string& object) {
    return object == "vmlinux" || (!object.empty() && module_is_loaded(object));
}

bool is_system_call(LinkedAddress linked) {
    return linked.image != nullptr &&
           std::ranges::any_of(
               linked.image->symbols().functions_at(linked.address), [&](const Symbol* one) {
                   const std::string_view name = one->name;
                   return name.starts_with(linked.image->arch().kernel.syscall_prefix) ||
                          name.starts_with("__ia32_");
               });
}

} // namespace

Explainer::Explainer(Resolver& resolver)
    : catalog_(resolver.catalog()), symbolizer_(resolver, no_tasks_) {
    catalog_.image_for({}); // which takes note of the file that -m names
}

void Explainer::set_probed(const std::vector<u64>& addresses) {
    probed_.clear();
    for (const u64 address : addresses)
        symbolizer_.kernel_symbol(address, probed_.emplace_back());
}

// The module that -m names may have been loaded for this call alone.
void Explainer::find_unloaded_module(const RecordedCall& call) {
    symbolizer_.assume({});
    Image* image = catalog_.image_for({});
    if (image == nullptr || image->kernel() == nullptr || image->code() == nullptr ||
        module_is_loaded(image->target()->name))
        return;
    UnloadedModule module(*image);
    std::set<u64> entries;
    for (const TracedStep& step : call.steps) {
        LinkedAddress linked;
        if (step.kind != TracedStep::Kind::Entry || !entries.insert(step.address).second ||
            is_loaded(symbolizer_.kernel_symbol(step.address, linked).object))
            continue;
        if (symbolizer_.kernel_symbol(step.value, linked).symbol == "do_one_initcall")
            module.learn_init(step.address);
        module.learn(step.address);
    }
    symbolizer_.assume([module](u64 address) { return module.link(address); });
}

CallTree Explainer::tree_of(const RecordedCall& call) {
    find_unloaded_module(call);
    const auto distance = [&](const TracedStep& step) {
        return std::max(step.time, call.began) - std::min(step.time, call.began);
    };
    auto root = call.steps.end();
    for (auto step = call.steps.begin(); step != call.steps.end(); ++step) {
        if (root != call.steps.end() && step->time > call.began &&
            distance(*step) > distance(*root))
            break;
        LinkedAddress linked;
        if (step->kind != TracedStep::Kind::Entry ||
            (call.symbol.empty() && step->time < call.began))
            continue;
        const StackFrame frame = symbolizer_.kernel_symbol(step->address, linked);
        if (call.symbol.empty() ? is_system_call(linked) : frame.symbol == call.symbol)
            root = step;
    }
    CallTree tree = call_tree({root, call.steps.end()}, symbolizer_, codes_);
    if (!tree.calls.empty() && !call.symbol.empty() && !tree.calls[0].result)
        tree.calls[0].result = call.result_register;
    return tree;
}

CauseSearch Explainer::search_in(const CallTree& tree, const RecordedCall& call) {
    return {codes_, tree, probed_, call.user_registers, [this](LinkedAddress function) {
                return functions_.at(*function.image, function.address) != nullptr;
            }};
}

Explanation Explainer::explain(const RecordedCall& call, const RecordedCall* success,
                               std::vector<Site>* tests) {
    const CallTree tree = tree_of(call);
    Explanation made;
    if (tree.calls.empty())
        return made;
    const CauseSearch search = search_in(tree, call);
    CauseFinder finder(search);
    for (const Cause& cause : finder.causes(call.result)) {
        std::vector<ChainStep> chain = chain_of(cause, {catalog_, functions_, tests});
        const size_t origin = origin_of_chain(chain);
        if (made.chain.empty()) {
            made.chain = std::move(chain);
            made.origin = origin;
            continue;
        }
        doubt_against(made.chain, chain);
        if (origin > made.origin) // the error may have been another one first
            made.chain[made.origin].is_sure = false;
        const auto is_known = [&](const ChainStep& step) {
            return is_same_place(step, chain[origin]);
        };
        if (!is_known(made.chain[made.origin]) && std::ranges::none_of(made.others, is_known))
            made.others.push_back(std::move(chain[origin]));
    }
    for (size_t i = 1; i < made.chain.size(); i++)
        made.chain[i].is_sure &= made.chain[i - 1].is_sure;
    if (const CallTree other = success != nullptr ? tree_of(*success) : CallTree{};
        !other.calls.empty())
        made.parting = chain_of(parting_of(search, search_in(other, *success)),
                                {catalog_, functions_, tests, true});
    return made;
}

} // namespace probec
