#pragma once

#include "compiler/passes/probe.h"
#include <deque>
#include <set>
#include <string>

namespace llvm {
class Module;
}

namespace probec {

// How many times the script expanded LINUX_VERSION_CODE, and the macro's value.
struct VersionUses {
    unsigned code = 0;
    unsigned count = 0;
};

// BPF has five argument registers, so a handler with more parameters is rewritten to take a pointer
// to a block of them. Also writes the .probec section. docs/formats.md describes both. `headers` is
// the release of the kernel whose headers the script used, if any.
void prepare_handlers(llvm::Module& module, const std::string& headers, VersionUses version,
                      const std::deque<ProbeBody>& probes);

void lower_probes(llvm::Module& module, std::deque<ProbeBody>& probes,
                  const std::set<std::string>& with_assembly);

// Drops the variables that the kernel's linker would. With CONFIG_CFI, its headers define some that
// point to its functions.
void drop_discarded(llvm::Module& module);

// Turns the named handlers into static always_inline functions with no section.
void demote_handlers(llvm::Module& module, const std::set<std::string>& names);

} // namespace probec
