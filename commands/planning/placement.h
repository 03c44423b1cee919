// Chooses the point at which each of a patch's additions runs.
#pragma once

#include "compiler/patch/diff.h"
#include "compiler/patch/script_writer.h"
#include "probes/resolver.h"

namespace probec {

// The file as it was compiled.
struct OldFile {
    std::string path;
    std::shared_ptr<const Lines> lines;
    std::function<bool(const PlacedAddition&)> compiles;
};

struct Placement {
    std::vector<PlacedAddition> placed;
    std::vector<Diagnostic> refusals;
    std::string module; // that the sites are in, if they are in one
};

Placement place(const std::vector<Addition>& additions, const OldFile& file, Resolver& resolver);

} // namespace probec
