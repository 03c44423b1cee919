// The code that adds a hit to the map of --count, --hist, --sum and the like.
#pragma once

#include "common/model/filter.h"
#include "common/model/payload.h"
#include "prologue/assembler.h"

namespace probec {

// The arguments that make up the tally's key, by their indexes; see common/model/tally.h.
std::vector<size_t> key_parts(const Tally& tally, const Site& site);

// The room that a part takes in a key.
u64 key_part_size(const Argument& argument);

// Of the mask and the parts.
u64 key_size(const Tally& tally, const Site& site);

// Builds the key at `key_at` from the register `base`. `number` is the tally's among its probe's.
void add_to_tally(Assembler& out, const Tally& tally, size_t number, const Site& site,
                  const PayloadLayout& layout, Reg base, i64 key_at);

} // namespace probec
