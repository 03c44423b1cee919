#pragma once

#include "probes/elf/sources.h"
#include "probes/sites/candidate.h"
#include "probes/spec/spec.h"
#include <set>

namespace probec {

using CandidateVisitor = std::function<void(const Candidate&)>;

class KernelNames;

struct CandidateSearch {
    const ProbePoint& point;
    Sources& sources;
    bool inlines = true;
    bool every_unit = false;      // walk all units; tests compare this with the search by name
    KernelNames* names = nullptr; // without which there are no stand-ins
    bool has_guards = true;       // nor without these
};

// What a search learned, which explains why it found nothing.
struct SearchReport {
    bool name_exists = false;
    bool left_no_code = false; // the function is described, and no copy or call of it is
    bool file_exists = false;
    bool in_a_header = false; // so that other images may have inlined it too
    bool is_global = false;
    std::optional<u64> line_before;
    std::optional<u64> line_after;
    std::string missing_source;
    std::set<std::string> labels; // of the function, if the point has one
    std::set<u64> matched_lines;  // by ;PATTERN, with code or not; relative if FUNC was given
};

SearchReport find_candidates(Image& image, const CandidateSearch& search,
                             const CandidateVisitor& visit);

} // namespace probec
