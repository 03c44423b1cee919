#include "probes/sites/code_effects.h"

#include <algorithm>

namespace probec {
namespace {

bool stores_beyond_the_stack(const Flow& flow, Flow::Index at) {
    return flow.effects(at).stores && !flow.effects(at).uses_stack &&
           flow.instructions()[at].kind != Instruction::Kind::Call;
}

bool has_side_effects_within(const Image& image, const Symbol& symbol, int calls_left) {
    const Flow flow(*image.code(), image.arch(), symbol.address,
                    {{symbol.address, symbol.address + symbol.size}}, image.tables().hidden_flow());
    for (Flow::Index at = 0; at < flow.instructions().size(); at++) {
        const Instruction& here = flow.instructions()[at];
        if (stores_beyond_the_stack(flow, at))
            return true;
        if (here.kind != Instruction::Kind::Call || image.tables().is_ftrace_call(here.address))
            continue;
        const auto callees = image.symbols().functions_at(here.target);
        if (callees.empty() || calls_left == 0 ||
            has_side_effects_within(image, *callees[0], calls_left - 1))
            return true;
    }
    return false;
}

Semantics semantics_of(const Function& function, Flow::Index at) {
    const Image& image = function.image;
    return image.arch().code.semantics(
        image.code()->bytes_at(function.flow().instructions()[at].address));
}

} // namespace

bool loads_through_pointer(const Function& function, Flow::Index at) {
    const Effects& effects = function.flow().effects(at);
    const Semantics own = semantics_of(function, at);
    const auto loads = [](const Expr& tree) { return tree && uses(tree, Op::Load); };
    const u64 counter = u64{1} << function.image.arch().program_counter;
    return !effects.uses_stack && (effects.reads & ~counter) != 0 &&
           (effects.load_base ||
            std::ranges::any_of(own.results, loads, &Semantics::Result::value) ||
            (own.comparison && (loads(own.comparison->left) || loads(own.comparison->right))));
}

bool chooses(const Function& function, Flow::Index at) {
    return function.flow().instructions()[at].kind == Instruction::Kind::Branch ||
           semantics_of(function, at).condition;
}

bool calls_or_stores(const Flow& flow, Flow::Index at) {
    return flow.instructions()[at].kind == Instruction::Kind::Call ||
           stores_beyond_the_stack(flow, at);
}

bool has_side_effects(const Image& image, const Symbol& symbol) {
    constexpr int deepest_call = 3;
    return has_side_effects_within(image, symbol, deepest_call);
}

bool has_code_that_acts(const Function& function, std::string_view name) {
    std::vector<Range> inlined;
    for (size_t i = 1; i < function.instances.size(); i++)
        if (name == name_of(function.instances[i].die))
            std::ranges::copy(function.ranges(i), std::back_inserter(inlined));
    const auto is_named = [&](const Symbol* callee) {
        return parse_symbol_name(callee->name).function == name;
    };
    const Flow& flow = function.flow();
    for (Flow::Index at = 0; at < flow.instructions().size(); at++) {
        const Instruction& here = flow.instructions()[at];
        const bool calls = here.kind == Instruction::Kind::Call;
        if (calls_or_stores(flow, at) && covers(inlined, here.address))
            return true;
        if (calls &&
            std::ranges::any_of(function.image.symbols().functions_at(here.target), is_named))
            return true;
    }
    return false;
}

} // namespace probec
