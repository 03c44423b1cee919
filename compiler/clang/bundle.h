#pragma once

#include "compiler/compiler.h"

#include <llvm/Support/VirtualFileSystem.h>

namespace probec {

constexpr const char* bundle = "/<probec>/";
// Including it is a fatal error, which is how an attempt without the kernel's types stops.
constexpr const char* absent_header = "the kernel's types are not loaded";

std::span<const EmbeddedFile> bundled_headers();

// The real files, with the bundled headers in the folder `bundle`.
llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system(const CompileRequest& request,
                                                            const Attempt& attempt);

} // namespace probec
