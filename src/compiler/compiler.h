#pragma once

#include "model/arch.h"

#include <functional>
#include <string>
#include <vector>

namespace probec {

struct CompileRequest {
    std::string path; // for messages, and for includes beside it
    std::string source;
    std::vector<std::string> defines;
    std::vector<std::string> include_directories;
    const Arch* arch = nullptr;
    u32 kernel_version = 0;
    bool colour = false;
    // The text of vmlinux.h. It is asked for only if the script includes it.
    std::function<std::string()> kernel_types;
};

struct CompileResult {
    bool succeeded = false;
    bool needs_kernel_types = false;
    std::string diagnostics; // laid out by Clang
    std::vector<u8> object;
};

// Opens the library that holds Clang on first use, so that other commands never load it.
CompileResult compile(const CompileRequest& request);

// That library's one export. `kernel_types` is the text of vmlinux.h, or null.
extern "C" __attribute__((visibility("default"))) void
probec_compile(const CompileRequest* request, const std::string* kernel_types,
               CompileResult* result);

} // namespace probec
