// The section .probec.sites. docs/formats.md describes it.
#pragma once

#include "common/model/stored_sites.h"

namespace probec {

std::string encode_sites(const StoredSites& sites);
// Refuses anything that the later steps could not rely on. `name` is the object's.
StoredSites decode_sites(std::string_view text, const std::string& name);

} // namespace probec
