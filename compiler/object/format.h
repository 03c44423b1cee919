// What probec adds to an ordinary BPF object. docs/formats.md describes it.
#pragma once

namespace probec::object_format {

constexpr const char* section = ".probec";
constexpr int version = 2;
constexpr const char* sites_section = ".probec.sites";
constexpr unsigned sites_version = 1;

// Made-up BPF helper IDs for calls into probec's runtime. They need format version 2; an object
// that calls none is written as version 1.
enum Service : int { BeginMessage = 0x70620001, EndMessage, Exit };

} // namespace probec::object_format
