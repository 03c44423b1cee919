#pragma once

#include "compiler/compiler.h"

#include <llvm/Support/VirtualFileSystem.h>

namespace probec {

constexpr const char* bundle = "/<probec>/";
constexpr const char* precompiled_path = "/<probec>/precompiled";
// A header that does not exist. Until the kernel's types are loaded, vmlinux.h includes it, so that
// Clang stops at once with a fatal error.
constexpr const char* absent_header = "the kernel's types are not loaded";

std::span<const EmbeddedFile> bundled_headers();

// The real file system, with the bundled headers overlaid at `bundle`.
llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem> file_system(const CompileRequest& request,
                                                            const Attempt& attempt);

} // namespace probec
