// What probec adds to an ordinary BPF object. docs/formats.md describes it.
#pragma once

namespace probec::object_format {

constexpr const char* section = ".probec";
constexpr int version = 3;
constexpr const char* sites_section = ".probec.sites";
constexpr unsigned sites_version = 2;
// A pointer called this, a number, '_' and a map's name, carries into BTF a type of the map's
// records.
constexpr const char* record_type_prefix = "____btf_record_";

// Made-up BPF helper IDs for calls into probec's runtime. The first three need format version 2,
// and the rest version 3. An object is written as the lowest version that has all it needs.
enum Service : int { BeginMessage = 0x70620001, EndMessage, Exit, EndSiteMessage, Stop, SiteIndex };

} // namespace probec::object_format
