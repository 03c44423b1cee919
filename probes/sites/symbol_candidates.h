// Finds the candidates that DWARF does not name.
#pragma once

#include "probes/sites/find_candidates.h"

namespace probec {

// Assembly, aliases, clones by their symbols, and everything in a file without DWARF. `described`
// has the addresses of the symbols that were found through DWARF.
void find_by_symbols(Image& image, const ProbePoint& point, const std::set<u64>& described,
                     SearchReport& report, const CandidateVisitor& visit);

void find_at_address(Image& image, const ProbePoint& point, SearchReport& report,
                     const CandidateVisitor& visit);

void find_usdt_probes(Image& image, const ProbePoint& point, SearchReport& report,
                      const CandidateVisitor& visit);

} // namespace probec
