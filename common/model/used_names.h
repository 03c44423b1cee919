#pragma once

#include <set>
#include <string>

namespace probec {

// The identifiers that are left of a script once it is preprocessed.
struct UsedNames {
    using Set = std::set<std::string, std::less<>>;
    Set tags;    // after struct, union or enum
    Set own;     // the script's other names, members among them
    Set bundled; // those of the bundled headers, which follow no pointers
};

} // namespace probec
