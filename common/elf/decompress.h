#pragma once

#include "common/base/ints.h"

#include <optional>
#include <string>
#include <vector>

namespace probec {

enum class Compression : u8 { Zlib, Gzip, Xz, Zstd };

// Detects the format from a file's magic number.
std::optional<Compression> compression_of(Bytes file);

// `what` names the data in an error. `size_hint` may be 0.
std::vector<u8> decompress(Bytes packed, Compression kind, u64 size_hint, const std::string& what);

} // namespace probec
