#pragma once

#include "probes/sites/function.h"

namespace probec {

// An instruction's line in one of the calls that it is part of.
struct SourceLevel {
    size_t instance = 0;
    std::string file;
    u64 line = 0;
    u64 column = 0;
};

// The levels of the instruction at `address`, from the out-of-line function inwards.
std::vector<SourceLevel> levels_at(const Function& function, u64 address);

// Finds functions by address, and keeps them.
class FunctionIndex {
public:
    // Null where there is no DWARF, or it is not of a compiled function.
    const Function* holding(Image& image, u64 address);
    // The same, but a function's symbol stands for its entry, which may be a little later.
    const Function* at(Image& image, u64 address);

private:
    struct Described {
        std::unique_ptr<Unit> unit;
        std::deque<Function> functions;
    };
    std::map<const void*, Described> units_;
};

} // namespace probec
