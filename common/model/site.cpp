#include "common/model/site.h"
#include <algorithm>

namespace probec {

std::vector<Expr> trees_of(const Location& location) {
    std::vector<Expr> trees;
    if (const auto* value = std::get_if<Expr>(&location))
        trees.push_back(*value);
    else if (const auto* string = std::get_if<StringAt>(&location))
        trees = string->path ? std::vector{string->address, string->path->mount}
                             : std::vector{string->address};
    else if (const auto* chunks = std::get_if<std::vector<Chunk>>(&location))
        for (const Chunk& chunk : *chunks) {
            trees.push_back(chunk.value);
            if (chunk.length)
                trees.push_back(chunk.length);
        }
    return trees;
}

bool change_trees(Site& site, const std::function<Expr(const Expr&)>& change, bool at_exits) {
    const auto update = [&](Expr& tree) { return !tree || (tree = change(tree)) != nullptr; };
    const auto update_argument = [&](Argument& argument) {
        if (!argument.location || (argument.on_entry != site.at_return && !at_exits))
            return true;
        if (auto* value = std::get_if<Expr>(&*argument.location))
            return update(*value);
        if (auto* string = std::get_if<StringAt>(&*argument.location))
            return update(string->address) && (!string->path || update(string->path->mount));
        auto* chunks = std::get_if<std::vector<Chunk>>(&*argument.location);
        return chunks == nullptr || (std::ranges::all_of(*chunks, update, &Chunk::value) &&
                                     std::ranges::all_of(*chunks, update, &Chunk::length));
    };
    return update(site.guard) && std::ranges::all_of(site.saved, update) &&
           std::ranges::all_of(site.arguments, update_argument);
}

std::vector<Expr> trees_of(const Site& site, bool at_exits) {
    std::vector<Expr> trees = site.saved;
    if (site.guard)
        trees.push_back(site.guard);
    for (const Argument& argument : site.arguments)
        if (argument.location && (argument.on_entry == site.at_return || at_exits))
            std::ranges::move(trees_of(*argument.location), std::back_inserter(trees));
    return trees;
}

std::vector<Expr> kept_words(const Site& site) {
    std::vector<Expr> words;
    for (std::vector<Expr> pending = trees_of(site, true); !pending.empty();) {
        const Expr tree = std::move(pending.back());
        pending.pop_back();
        if (!tree->can_fail || std::ranges::any_of(words, [&](const Expr& word) {
                return tree->op == Op::Kept && word->value == tree->value;
            }))
            continue;
        std::ranges::copy(tree->operands, std::back_inserter(pending));
        if (tree->op == Op::Kept)
            words.push_back(tree);
        for (const Keeper& keeper : tree->keepers)
            pending.push_back(keeper.value);
    }
    return words;
}

const Argument* find_argument(const std::vector<Argument>& arguments, const std::string& name) {
    const auto found = std::ranges::find(arguments, name, &Argument::name);
    return found == arguments.end() ? nullptr : &*found;
}

std::optional<Footprint> footprint_of(const Argument& argument) {
    if (!argument.location)
        return std::nullopt;
    if (const auto* string = std::get_if<StringAt>(&*argument.location))
        return string->path ? std::nullopt
                            : std::optional(Footprint{string->address, argument.type->size});
    if (const auto* chunks = std::get_if<std::vector<Chunk>>(&*argument.location);
        chunks != nullptr && chunks->size() == 1 && chunks->front().memory &&
        !chunks->front().length)
        return Footprint{chunks->front().value, chunks->front().size};
    // A bitfield's load is inside a shift and a mask.
    for (const Expr* value = std::get_if<Expr>(&*argument.location);
         value != nullptr && !(*value)->operands.empty(); value = (*value)->operands.data())
        if ((*value)->op == Op::Load)
            return Footprint{(*value)->operands[0], (*value)->value};
    return std::nullopt;
}

} // namespace probec
