// Writes the script for a patched file: the file's directives, with a PROBE among them for each
// addition. #line directives make the compiler's messages point into the patched file.
#pragma once

#include "compiler/patch/additions.h"

namespace probec {

struct PlacedAddition {
    const Addition* addition = nullptr;
    std::string point; // empty at file scope
    std::vector<Anchor::Test> tests;
};

struct PatchedFile {
    std::string root; // of the source tree
    std::string path; // from the root
    Tokens tokens;    // of the new version
    std::string module;
    bool has_headers = false; // the kernel's own
};

std::string script_for(const PatchedFile& file, const std::vector<PlacedAddition>& additions);

} // namespace probec
