// What probec adds to an ordinary BPF object. docs/formats.md describes it.
#pragma once

namespace probec::object_format {

constexpr const char* section = ".probec";
constexpr int version = 1;

} // namespace probec::object_format
