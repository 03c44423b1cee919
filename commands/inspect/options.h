#pragma once

#include "common/base/ints.h"

#include <string>
#include <vector>

namespace probec {

struct SnoopOptions {
    std::vector<std::string> functions; // each a spec
    std::string under;
    std::string condition; // for the first function
    u32 depth = 1;
    bool shows_zeros = false;
    bool shows_changes = false;
    bool shows_lines = false;
    u32 call_depth = 0;
    std::vector<std::string> excluded; // globs
    bool shows_noise = false;
};

struct WatchOptions {
    std::string structure;
    std::vector<std::string> fields;
    std::vector<std::string> functions; // globs
    std::string file;
    std::vector<std::string> names; // each FIELD=ENUMERATOR
    u64 most_sites = 300;
    std::string html;

    std::vector<std::string> writes; // expressions
    std::string from;                // a spec
    std::string condition;           // for its hits
    std::string until;               // a spec
};

struct StatOptions {
    std::vector<std::string> programs; // IDs or names
    std::vector<std::string> events;
    u64 most_reports = 0;
};

} // namespace probec
