// What the statements of a function, and of those inlined into it, write to memory by their source.
#pragma once

#include "probes/sites/function_source.h"

namespace probec {

// What an expression writes, by the last name in it.
struct Lvalue {
    enum class Kind : u8 {
        Variable, // name = 0
        Member,   // a->name = 0, a.name[i] = 0
        Element,  // *name = 0, name[i] = 0
        Object,   // *name = *other, memset(name, 0, size)
    };
    Kind kind = Kind::Variable;
    std::string_view name;

    auto operator<=>(const Lvalue&) const = default;
};

std::vector<Lvalue> lvalues_of(Tokens clause);

struct WritingStatement {
    Tokens clause;               // as in Assigning
    std::vector<Lvalue> lvalues; // but for locals
};

class WritingStatements {
public:
    explicit WritingStatements(const Function& function) : function_(function) {}

    // It is empty where the source is not at hand.
    const WritingStatement& at(const InstancePlace& place);
    // In the first instance of the marker's function.
    [[nodiscard]] std::optional<InstancePlace> place_of(const Row& marker) const;

private:
    const Function& function_;
    std::map<std::pair<size_t, TextPlace>, WritingStatement> known_; // a cache
};

} // namespace probec
