// The kernel's tracepoints, as tracefs describes them. libtraceevent parses their formats.
//
// libtracefs would add only the listing of folders, and where tracefs is not mounted it makes a
// mount in /sys that outlasts probec.
#pragma once

#include "common/base/ints.h"

#include "common/model/value_type.h"
#include <optional>
#include <string>
#include <vector>

namespace probec {

struct TraceField {
    std::string name;
    std::string type; // without an array's brackets
    u64 offset = 0;
    u64 size = 0;
    bool is_signed = false;
    bool is_array = false;
    // The field holds the place of the data: from the record's start, or from its own end.
    enum class Indirection : u8 { None, Absolute, Relative } indirection = Indirection::None;
    bool names_code = false;       // the kernel prints it as a symbol
    std::vector<Enumerator> names; // that the kernel prints for its values, or for its bits
    bool names_are_flags = false;
};

struct TraceFormat {
    u64 id = 0;
    std::vector<TraceField> fields; // without the common ones
};

TraceFormat parse_trace_format(std::string_view text);

// Names are "system:event". These fail where tracefs cannot be read. Both halves of `pattern`
// may be globs.
std::vector<std::string> find_tracepoints(const std::string& pattern);
std::vector<std::string> list_tracepoints(const std::string& system);
// It has only the fields that a BPF program gets.
std::optional<TraceFormat> tracepoint_format(const std::string& name);
// The same, for a caller that can do without tracefs.
std::optional<TraceFormat> readable_tracepoint_format(const std::string& name);
// The path of a file at the top of tracefs.
std::string tracefs_path(std::string_view name);
bool can_write_kprobe_events();
// False too where tracefs cannot be read. `name` is "system" or "system:event".
bool has_tracepoint(std::string name);
// Whether what is written to the kernel's trace buffer is kept.
bool trace_buffer_is_on();
// For a name that nothing matches.
std::string suggest_tracepoint(const std::string& name);

} // namespace probec
