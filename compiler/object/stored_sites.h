// Encodes the .probec.sites section, which docs/formats.md describes.
#pragma once

#include "common/model/stored_sites.h"

namespace probec {

std::string encode_sites(const StoredSites& sites);
// Validates the untrusted section, so that later stages can rely on it. `name` is for errors.
StoredSites decode_sites(std::string_view text, const std::string& name);

} // namespace probec
