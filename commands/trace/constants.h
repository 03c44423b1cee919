// Names for numbers. The values are the user-space API's, whose headers cannot be mixed with the
// C++ library's, so this header includes nothing.
#pragma once

namespace probec {

struct Constant {
    const char* name = nullptr; // null ends a set
    unsigned long long value = 0;
    unsigned long long mask = 0; // the bits that it speaks for
};

struct ConstantSet {
    const char* name = nullptr; // null ends the list
    const Constant* constants = nullptr;
};

extern const ConstantSet kernel_constants[];
extern const ConstantSet socket_constants[];
// A system call's name and number.
extern const Constant native_calls[];
extern const Constant narrow_calls[];

} // namespace probec

// Names are shown without their prefixes. A flag is there if all its bits are, a choice is one of
// the values of some bits, and a value is one of the whole number's.
#define FLAG(prefix, name)                                                                         \
    {#name, static_cast<unsigned>(prefix##name), static_cast<unsigned>(prefix##name)}
#define CHOICE(prefix, name, mask) {#name, static_cast<unsigned>(prefix##name), (mask)}
#define VALUE(prefix, name) {#name, static_cast<unsigned>(prefix##name), ~0ULL}
