// What types cannot tell about system calls.
#pragma once

#include "common/base/ints.h"

#include <array>

namespace probec {

using CallValues = std::array<u64, 6>;

enum class Shape : u8 {
    Omitted,
    Plain, // as its type says, without following a pointer
    Int,
    Hex,
    Mode,
    Named, // `detail` is a set of constants
    Descriptor,
    // From here on it is a pointer, and `detail` says how much it points at: a count, the name of
    // an argument or "return" that has the count, "*NAME" for a pointer to it, or ".MEMBER".
    Path,
    String,
    Strings,
    Buffer,
    Object,
    Extensible, // a struct of which only the first bytes may be given
    Array,
    Address,
    Buffers,
    Message,
    Signals,
    Descriptors,
};

enum class Direction : u8 { In = 1, Out = 2, Both = 3 };

struct Rule {
    const char* owners; // calls, as globs between spaces, or a struct
    const char* keys;   // names of arguments or members, or "return", between spaces; or a type
    Shape shape = Shape::Plain;
    const char* detail = "";
    Direction direction = Direction::In;
    bool (*applies)(const CallValues&) = nullptr; // if not, the next that matches does
};

// The first that matches counts.
std::span<const Rule> call_rules();
std::span<const Rule> member_rules();

// The calls of a class such as "process", as globs between spaces.
std::span<const std::pair<std::string_view, const char*>> call_classes();

// A member that only the part of union bpf_attr for this command has, or nothing.
std::string_view bpf_attribute_marker(u64 command);

} // namespace probec
