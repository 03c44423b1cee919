// Rules for decoding system calls, where an argument's C type does not say enough.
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
    Named, // `detail` names a ConstantSet
    Descriptor,
    // The shapes below are pointers, and `detail` gives their count: a number, an argument's name,
    // "return", "*NAME" for an argument that points at the count, or ".MEMBER".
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
    Request, // what one of the ioctl() requests in ioctl_data.h points at
};

enum class Direction : u8 { In = 1, Out = 2, Both = 3 };

struct Rule {
    const char* owners; // space-separated globs of system calls, or of struct tags
    const char* keys;   // space-separated argument or member names, or "return"; or a type
    Shape shape = Shape::Plain;
    const char* detail = "";
    Direction direction = Direction::In;
    bool (*applies)(const CallValues&) = nullptr; // if false, the next matching rule is tried
};

// The first rule that matches is used.
std::span<const Rule> call_rules();
std::span<const Rule> member_rules();

// Each class, such as "process", with its system calls as space-separated globs.
std::span<const std::pair<std::string_view, const char*>> call_classes();

// A member name that identifies the part of union bpf_attr that `command` uses, or "".
std::string_view bpf_attribute_marker(u64 command);

} // namespace probec
