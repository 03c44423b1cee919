#include "model/site.h"

namespace probec {

std::vector<Expr> trees_of(const Location& location) {
    std::vector<Expr> trees;
    if (const auto* value = std::get_if<Expr>(&location))
        trees.push_back(*value);
    else if (const auto* string = std::get_if<StringAt>(&location))
        trees.push_back(string->address);
    else if (const auto* chunks = std::get_if<std::vector<Chunk>>(&location))
        for (const Chunk& chunk : *chunks)
            trees.push_back(chunk.value);
    return trees;
}

} // namespace probec
