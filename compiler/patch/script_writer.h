// Writes the script for a patched file: the file's directives, with a PROBE among them for each
// addition. #line directives make the compiler's messages point into the patched file.
#pragma once

#include "compiler/patch/additions.h"

namespace probec {

struct PlacedAddition {
    const Addition* addition = nullptr;
    std::string point; // empty at file scope
    std::vector<Anchor::Test> tests;
    bool has_only_tests = false; // to find out whether they compile
};

struct PatchedFile {
    std::string root; // of the source tree
    std::string path; // from the root
    Tokens tokens;    // of the new version
    std::string module;
    Tokens includer;          // of a file that includes this one, whose headers it relies on
    bool has_headers = false; // the kernel's own
};

// The includes of all files must come before any PROBE, which may define a struct from the debug
// info.
std::string includes_of(const PatchedFile& file);

std::string script_for(const PatchedFile& file, const std::vector<PlacedAddition>& additions);

} // namespace probec
