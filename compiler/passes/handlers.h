#pragma once

#include <set>
#include <string>

namespace llvm {
class Module;
}

namespace probec {

// How often the script had LINUX_VERSION_CODE replaced by `code`.
struct VersionUses {
    unsigned code = 0;
    unsigned count = 0;
};

// Gives handlers with more than five parameters the block convention, since BPF has five argument
// registers, and writes the section that describes the handlers. docs/formats.md has both.
// `headers` is the release of the kernel whose headers the script used, if any.
void prepare_handlers(llvm::Module& module, const std::string& headers, VersionUses version);

// Makes handlers into functions that are inlined where they are called.
void demote_handlers(llvm::Module& module, const std::set<std::string>& names);

} // namespace probec
