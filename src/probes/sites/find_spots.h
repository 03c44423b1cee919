#pragma once

#include "probes/image/sources.h"
#include "probes/sites/spot.h"
#include "probes/spec/spec.h"
#include <set>

namespace probec {

using SpotVisitor = std::function<void(const Spot&)>;

struct SpotSearch {
    const Point& point;
    Sources& sources;
    bool inlines = true;
    bool every_line = false; // of the point's function, in place of its entry
    bool every_unit = false; // walk all units, to check the search by name
};

// What a search learned, which explains why it found nothing.
struct SearchReport {
    bool name_exists = false;
    bool file_exists = false;
    bool in_a_header = false; // so that other images may have inlined it too
    bool is_global = false;
    std::optional<u64> line_before;
    std::optional<u64> line_after;
    std::string missing_source;
    std::set<u64> matched_lines; // by a pattern, with code or not, as the point counts them
};

SearchReport find_spots(Image& image, const SpotSearch& search, const SpotVisitor& visit);

} // namespace probec
