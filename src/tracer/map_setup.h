// Fills in a script's maps before it runs: those that perf knew by name, and those that terms name.
#pragma once

#include "loader/script_object.h"
#include "tracer/channels.h"
#include "tracer/options.h"

namespace probec {

constexpr const char* augmented_syscalls_map = "__augmented_syscalls__";

void set_up_maps(const ScriptObject* script, const TraceOptions& options, Channels& channels);

// Whether probec fills the map in by its name, so that it holds no result.
bool is_set_up_by_name(std::string_view map);

} // namespace probec
