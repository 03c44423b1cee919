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

} // namespace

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
        if ((calls || stores_beyond_the_stack(flow, at)) && covers(inlined, here.address))
            return true;
        if (calls &&
            std::ranges::any_of(function.image.symbols().functions_at(here.target), is_named))
            return true;
    }
    return false;
}

} // namespace probec
