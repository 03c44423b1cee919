#include "common/model/site.h"

namespace probec {

std::vector<Expr> trees_of(const Location& location) {
    std::vector<Expr> trees;
    if (const auto* value = std::get_if<Expr>(&location))
        trees.push_back(*value);
    else if (const auto* string = std::get_if<StringAt>(&location))
        trees = string->path ? std::vector{string->address, string->path->mount}
                             : std::vector{string->address};
    else if (const auto* chunks = std::get_if<std::vector<Chunk>>(&location))
        for (const Chunk& chunk : *chunks)
            trees.push_back(chunk.value);
    return trees;
}

std::optional<Footprint> footprint_of(const Argument& argument) {
    if (!argument.location)
        return std::nullopt;
    if (const auto* string = std::get_if<StringAt>(&*argument.location))
        return string->path ? std::nullopt
                            : std::optional(Footprint{string->address, argument.type->size});
    if (const auto* chunks = std::get_if<std::vector<Chunk>>(&*argument.location);
        chunks != nullptr && chunks->size() == 1 && chunks->front().memory)
        return Footprint{chunks->front().value, chunks->front().size};
    // A bitfield's load is inside a shift and a mask.
    for (const Expr* value = std::get_if<Expr>(&*argument.location);
         value != nullptr && !(*value)->operands.empty(); value = (*value)->operands.data())
        if ((*value)->op == Op::Load)
            return Footprint{(*value)->operands[0], (*value)->value};
    return std::nullopt;
}

} // namespace probec
