#include "probes/sites/memory_reads.h"

#include "probes/code/symbolic.h"

#include <algorithm>

namespace probec {
namespace {

// Nothing says which of an argument's loads is for which of its names, so each is paired with all.
void add_reads(const ArgumentSpec& part, const Expr& load, const Arch& arch,
               std::vector<MemoryRead>& reads) {
    const auto add = [&](Lvalue::Kind kind, std::string_view name) {
        reads.push_back({{kind, name}, part.root_name, load});
    };
    if (part.root == ArgumentSpec::Root::Variable && loads_beyond_the_stack(load, arch))
        add(Lvalue::Kind::Variable, part.root_name);
    bool has_member = false;
    for (const Step& step : part.steps)
        if (step.kind == Step::Kind::Arrow || step.kind == Step::Kind::Dot) {
            add(Lvalue::Kind::Member, step.member);
            has_member = true;
        } else if (!has_member &&
                   (step.kind == Step::Kind::Index || step.kind == Step::Kind::Dereference)) {
            add(Lvalue::Kind::Element, part.root_name);
        }
}

bool copies_memory(const Argument& argument) {
    const auto* chunks =
        argument.location ? std::get_if<std::vector<Chunk>>(&*argument.location) : nullptr;
    return chunks != nullptr &&
           std::ranges::any_of(*chunks, [](const Chunk& one) { return one.memory.has_value(); });
}

} // namespace

std::vector<MemoryRead> reads_of(const Spec& spec, const Site& site) {
    std::vector<MemoryRead> reads;
    for (const Argument& argument : site.arguments) {
        const auto written = std::ranges::find(spec.arguments, argument.name, &ArgumentSpec::name);
        if (!argument.location || written == spec.arguments.end())
            continue;
        for (const Expr& tree : trees_of(*argument.location))
            for (const Expr& load : loads_in(tree))
                for_each_part(*written, [&](const ArgumentSpec& part) {
                    add_reads(part, load, *site.target->arch, reads);
                });
    }
    return reads;
}

bool reads_unnamed_members(const Spec& spec, const Site& site) {
    bool reads = spec.handler_reads_memory || std::ranges::any_of(site.arguments, copies_memory);
    for (const ArgumentSpec& argument : spec.arguments)
        for_each_part(argument, [&](const ArgumentSpec& part) {
            reads |= part.translation && uses(part.translation, Op::Load);
        });
    return reads;
}

} // namespace probec
