#pragma once

#include "common/arch/arch.h"
#include "common/base/embedded.h"
#include "common/model/used_names.h"

#include <functional>
#include <set>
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
    // The text of vmlinux.h, for these names or for any. It is asked for only if it is included.
    std::function<std::string(const UsedNames*)> kernel_types;
    bool wants_all_types = false;
    // Those of the kernel's own headers, if it has any here, and the release that they are for.
    std::vector<std::string> kernel_directories;
    std::string kernel_release;
    bool headers_embed_tags = false;
    std::function<bool(const std::string&)> may_read; // asked of each real file, if it is set
    std::vector<std::string> clang_options;
    // For a standalone object: these handlers become plain functions, and probec adds nothing.
    std::set<std::string> callees;
};

// How one run of Clang differs from the plainest.
struct Attempt {
    const std::string* kernel_types = nullptr; // the text of vmlinux.h
    bool with_kernel_headers = false;
    bool without_perf_macros = false;
    std::set<std::string> withdrawn; // from the bundled headers
    std::set<std::string> bodies;    // the only functions of the kernel's headers that are parsed
    bool only_lists_names = false;
    bool types_embed_tags = false; // vmlinux.h has a tagged struct as an anonymous member
};

struct CompileResult {
    size_t errors = 0;       // one that stopped Clang counts as many
    std::string diagnostics; // laid out by Clang
    std::vector<u8> object;
    // What the next attempt should change.
    bool needs_kernel_types = false;
    std::set<std::string> clashes;
    std::set<std::string> missing_bodies;
    bool lacks_header = false;
    UsedNames names;
    Attempt attempt; // the one that this came of; its types are gone
};

// Opens the library that holds Clang on first use, so that other commands never load it.
CompileResult compile(const CompileRequest& request);

// The options, for the `clang` binary, that give the same headers and macros. `bundle` is the
// folder of the bundled headers.
std::vector<std::string> header_options(const CompileRequest& request, const Attempt& attempt,
                                        const std::string& bundle);

// A bundled header without the names that `attempt` withdraws, or nothing if it is as it was.
std::optional<std::string> changed_header(const EmbeddedFile& file, const Attempt& attempt);

// Fails if that library cannot be opened.
void check_compiler();
std::span<const EmbeddedFile> compiler_headers();

// That library's exports.
extern "C" __attribute__((visibility("default"))) void
probec_headers(std::span<const EmbeddedFile>* headers);
extern "C" __attribute__((visibility("default"))) void
probec_compile(const CompileRequest* request, const Attempt* attempt, CompileResult* result);

} // namespace probec
