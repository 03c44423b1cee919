// Changes a script's object before it is loaded, as the loader that was written for it would.
#pragma once

#include "loader/bpf_object.h"

namespace probec {

// --set NAME=VALUE, for a global, or for MAP.max_entries, MAP.key_size or MAP.value_size.
struct Setting {
    std::string name;
    std::string value;
};

// False if the object has no global or map of that name.
bool apply_setting(LibbpfObject& object, const Setting& setting);
// The globals that can be set.
std::vector<std::string> global_names(const LibbpfObject& object);
// Fails for a map whose definition leaves a size to its loader.
void require_map_sizes(const LibbpfObject& object);

} // namespace probec
