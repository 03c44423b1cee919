// Sites in a module that is not loaded yet, which the kernel can arm before the module's init code
// runs.
//
// Their programs are loaded before the module has addresses, so they look up its sections in a map
// that the runtime fills as it loads. A guard keeps them from firing in another build of it.
#pragma once

#include "common/model/probe.h"

namespace probec {

// Makes the probe's sites in such modules early ones, where it can. Skips init code otherwise.
// That needs the layout of the kernel's structs, from BTF or DWARF.
void prepare_early_sites(Probe& probe, const std::function<bool()>& has_kernel_types);

// For a module that has just been loaded.
std::vector<Site> without_init_code(std::vector<Site> sites);

} // namespace probec
