#pragma once

#include "common/model/signature.h"
#include "common/model/stored_sites.h"
#include "compiler/object/legacy_maps.h"

namespace probec {

struct Handler {
    std::string name;
    std::string section;
    Signature signature;
    std::string file; // where it was defined, if the object says
    u64 line = 0;
    // For a PROBE, the length of what the user wrote. The compiler appended the rest of `section`.
    std::optional<size_t> point_size;
    bool reads_memory = false; // of the traced code, in a PROBE's body
};

// A BPF ELF object, from probec or from plain Clang.
struct BpfObject {
    std::string name;
    std::vector<u8> bytes;
    std::string license;
    std::vector<Handler> handlers;
    std::vector<LegacyMap> legacy_maps;
    std::vector<std::string> map_names; // both legacy and BTF-defined maps
    std::string kernel_headers;         // the release whose headers it was compiled with, if any
    u32 kernel_version = 0;             // its LINUX_VERSION_CODE, if it uses that
    bool has_license = false;
    bool uses_printk = false;
    bool uses_perf_output = false;
    bool uses_services = false;
    bool uses_site_services = false; // those of format version 3
    bool dumps_stack = false;
    std::shared_ptr<const StoredSites> sites; // or null
};

BpfObject read_object(std::string name, std::vector<u8> bytes);

} // namespace probec
