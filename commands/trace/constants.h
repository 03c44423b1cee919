// Names for the constants in system call arguments. The values come from the UAPI headers, which
// clash with the C++ library's, so this header includes nothing.
#pragma once

namespace probec {

struct Constant {
    const char* name = nullptr; // null ends a set
    unsigned long long value = 0;
    unsigned long long mask = 0; // the bits that are compared with `value`
};

struct ConstantSet {
    const char* name = nullptr; // null ends the list
    const Constant* constants = nullptr;
};

extern const ConstantSet kernel_constants[];
extern const ConstantSet socket_constants[];
// System call names and numbers, for the native and the 32-bit (compat) ABI.
extern const Constant native_calls[];
extern const Constant narrow_calls[];

} // namespace probec

// Names are shown without their prefixes. A FLAG matches if all its bits are set, a CHOICE if the
// bits under its mask equal it, and a VALUE if the whole number does.
#define FLAG(prefix, name)                                                                         \
    {#name, static_cast<unsigned>(prefix##name), static_cast<unsigned>(prefix##name)}
#define CHOICE(prefix, name, mask) {#name, static_cast<unsigned>(prefix##name), (mask)}
#define VALUE(prefix, name) {#name, static_cast<unsigned>(prefix##name), ~0ULL}
