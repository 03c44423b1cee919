// Unified diffs, as git and diff -u write them.
#pragma once

#include "common/base/ints.h"

#include <string>
#include <vector>

namespace probec {

using Lines = std::vector<std::string>;

struct Hunk {
    u64 place = 0;     // the line of its @@ in the patch
    u64 old_start = 0; // counted from 0
    u64 new_start = 0;
    Lines old_lines;
    Lines new_lines;
};

struct FilePatch {
    std::string patch_name;
    u64 place = 0; // the line of its --- in the patch
    std::string old_path;
    std::string new_path;
    std::vector<Hunk> hunks;
};

bool is_patch(std::string_view name, std::string_view text);

std::vector<FilePatch> parse_patch(const std::string& name, std::string_view text);

// Without their ends, which may be CRLF.
Lines lines_of(std::string_view text);

struct FileVersions {
    Lines before;
    Lines after;
};

// `text`, of the file at `path`, may be either version.
FileVersions both_versions(const FilePatch& patch, const std::string& path, const Lines& text);

} // namespace probec
