// Decides whether a site can be probed through its function's BPF trampoline, with fentry and
// fexit.
//
// A trampoline is the cheapest way to reach a function's entry and return, but it is not a kprobe:
//
//  - It saves only the registers that BTF says have parameters, and only so many of their bytes.
//    The locations still come from DWARF, so a wrong prototype in BTF cannot give a wrong value.
//  - The kernel finds the function by its name, which must therefore be unique.
//  - It runs inside other BPF programs too. One on a lock that a BPF helper holds could deadlock.
//  - With fexit, the trampoline calls the function, which moves the stack pointer by which other
//    probes in it know the call.
#pragma once

#include "common/kernel/btf.h"
#include "common/model/trampoline.h"
#include "prologue/plan.h"

namespace probec {

struct Trampoline {
    TrampolineContext entry;
    TrampolineContext exit;
};

// Why the site cannot use a trampoline, whatever BTF says; null if it may.
const char* trampoline_obstacle(const Plan& plan, size_t site_index);

// Nothing if `types` lacks the function, or its trampoline would not save all that the site reads.
std::optional<Trampoline> trampoline_for(const Site& site, const btf* types);

} // namespace probec
