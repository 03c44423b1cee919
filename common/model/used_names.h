#pragma once

#include <set>
#include <string>

namespace probec {

// The identifiers in a preprocessed script. They select the types that go into vmlinux.h.
struct UsedNames {
    using Set = std::set<std::string, std::less<>>;
    Set tags;    // after struct, union or enum
    Set own;     // the script's other names, members among them
    Set bundled; // names in the bundled headers, which dereference no kernel pointers
};

} // namespace probec
