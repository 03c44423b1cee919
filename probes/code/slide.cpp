#include "probes/code/slide.h"

#include <algorithm>

namespace probec {
namespace {

// Rewrites `tree` in terms of the registers before an instruction; null if that is impossible.
// `moved` is the value that the instruction writes, if known.
Expr before(const Expr& tree, const Effects& effects, const Expr& moved) {
    if (tree->op == Op::Register)
        return (effects.writes >> tree->value & 1) != 0 ? moved : tree;
    if (tree->operands.empty())
        return tree;
    std::vector<Expr> parts;
    for (const Expr& operand : tree->operands)
        if (!parts.emplace_back(before(operand, effects, moved)))
            return nullptr;
    return expr::with_operands(*tree, std::move(parts));
}

bool rewrite(Location& location, const Effects& effects, const Expr& moved) {
    const auto update = [&](Expr& tree) {
        return (tree = before(tree, effects, moved)) != nullptr;
    };
    if (auto* value = std::get_if<Expr>(&location))
        return update(*value);
    if (auto* string = std::get_if<StringAt>(&location))
        return update(string->address) && (!string->path || update(string->path->mount));
    auto* chunks = std::get_if<std::vector<Chunk>>(&location);
    return chunks == nullptr || std::ranges::all_of(*chunks, update, &Chunk::value);
}

} // namespace

void slide_back(Site& site, const Candidate& candidate) {
    const bool is_marker = candidate.kind == Candidate::Kind::Statement ||
                           candidate.kind == Candidate::Kind::InlinedEntry;
    if (!is_marker || !site.skipped || candidate.skipped || site.at_return)
        return;
    Image& image = candidate.function->image;
    const Flow& flow = candidate.function->flow();
    const auto at = flow.index_of(candidate.position.address);
    if (!at || !flow.complete() || image.is_program() || site.offset == 0 ||
        flow.predecessors(*at) != std::vector{*at - 1})
        return;
    // A handler may read any memory, so the earlier instruction must not store. Nor may it have an
    // exception fix-up or be a static branch, since control could then miss the site.
    const Instruction& earlier = flow.instructions()[*at - 1];
    const Effects effects = flow.effects(*at - 1);
    const auto& hidden = image.tables().hidden_flow().edges;
    if (earlier.kind != Instruction::Kind::Plain || earlier.end() != candidate.position.address ||
        effects.stores || (effects.writes >> image.arch().stack_pointer & 1) != 0 ||
        image.refusal(earlier.address) ||
        std::ranges::binary_search(hidden, earlier.address, {}, &HiddenFlow::Edge::first))
        return;
    const Expr moved =
        image.arch().code.moved_value(image.code()->bytes_at(earlier.address), image.space());
    std::vector<Argument> arguments = site.arguments;
    for (Argument& argument : arguments)
        if (argument.location && !rewrite(*argument.location, effects, moved))
            return;
    site.arguments = std::move(arguments);
    site.skipped = {};
    site.offset -= earlier.size;
    site.address = image.shown_address(earlier.address);
    site.attach_at = image.attach_point(earlier.address);
}

} // namespace probec
