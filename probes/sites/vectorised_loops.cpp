#include "probes/sites/vectorised_loops.h"

#include "probes/sites/function_source.h"

#include <algorithm>

namespace probec {
namespace {

const SourceStatement* loop_around(const FunctionSource& source, u64 line) {
    const SourceStatement* innermost = nullptr;
    for (const SourceStatement& one : source.statements())
        if (one.is_loop() && one.spans(line))
            innermost = &one;
    return innermost;
}

// A struct's copy takes vectors too, but is seldom to an element.
bool stores_element(Tokens statement) {
    return !statement.empty() &&
           (statement[0] == "*" || std::ranges::count(statement, "[", &Token::text) != 0);
}

} // namespace

std::optional<u64> vector_store_of_loop(const Function& function, size_t instance, u64 line) {
    constexpr u64 vector_bytes = 16;
    const auto source = FunctionSource::of(function, instance);
    if (!source)
        return std::nullopt;
    const SourceStatement* loop = loop_around(*source, line);
    if (loop == nullptr) {
        const Instance& call = function.instances[instance];
        return instance != 0 ? vector_store_of_loop(function, call.parent,
                                                    function.unit.call_of(call.die).line)
                             : std::nullopt;
    }
    const std::multimap<u64, Flow::Index>& code = function.instructions_of(instance);
    for (auto own = code.lower_bound(loop->tokens[0].line);
         own != code.upper_bound(loop->tokens.back().line); ++own)
        if (const Effects effects = function.flow().effects(own->second);
            effects.stores_vector && effects.store_size >= vector_bytes &&
            loop_around(*source, own->first) == loop &&
            stores_element(source->statement_at(own->first)))
            return function.flow().instructions()[own->second].address;
    return std::nullopt;
}

} // namespace probec
