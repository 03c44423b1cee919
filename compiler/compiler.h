#pragma once

#include "common/arch/arch.h"
#include "common/base/embedded.h"
#include "common/model/used_names.h"

#include "common/model/expr.h"
#include "common/model/point_scope.h"
#include <exception>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace probec {

struct CompileRequest {
    std::string path; // for diagnostics, and for #include relative to the script
    std::string source;
    std::vector<std::string> defines;
    std::vector<std::string> include_directories;
    const Arch* arch = nullptr;
    u32 kernel_version = 0;
    bool colour = false;
    // Generates vmlinux.h for the given names, or in full for null. Called only if it is included.
    std::function<std::string(const UsedNames*)> kernel_types;
    // Declares those of the names that are kfuncs.
    std::function<std::string(const std::set<std::string>&)> kernel_functions;
    bool wants_all_types = false;
    // The include directories of the kernel's own headers, if found, and their release.
    std::vector<std::string> kernel_directories;
    std::string kernel_release;
    bool headers_embed_tags = false;
    std::function<bool(const std::string&)> may_read; // if set, must allow each file read from disk
    std::function<void(const std::string&)> on_lookup; // if set, hears of each path that is tried
    bool uses_cache = false;                           // for the kernel's headers
    std::vector<std::string> clang_options;
    // For a standalone object: handlers to turn into inlined functions. No .probec section is
    // added.
    std::set<std::string> callees;

    // Gives the scope of a PROBE, from its point and its place in the script. It may throw. Null
    // leaves the PROBE out.
    std::function<PointScope*(const std::string& point, const std::string& file, u64 line)>
        scope_of;
    bool is_char_signed = true; // in the traced code
    bool has_probes = false;    // compile() sets it
};

// The settings that vary between runs of Clang on one script.
struct Attempt {
    const std::string* kernel_types = nullptr; // the text of vmlinux.h
    bool with_kernel_headers = false;
    bool without_perf_macros = false;
    std::set<std::string> withdrawn; // clashing names, renamed in the bundled headers
    std::set<std::string> bodies;    // the kernel headers' functions whose bodies are parsed
    bool only_lists_names = false;
    bool types_embed_tags = false; // vmlinux.h has a tagged struct as an anonymous member

    bool precompiles = false;            // makes a precompiled header, in place of an object
    std::string_view precompiled;        // such a header, to read before the source
    std::set<std::string> with_assembly; // which of its skipped bodies have assembly
};

// What PROBEC_TRANSLATE(expression) in a PROBE computes.
struct Translation {
    Expr value; // its Op::Payload nodes stand for the variables, by their indexes
    std::vector<std::string> variables; // as arguments of a spec
    std::string type;
    u32 pointers = 0; // to that type
};

struct CompileResult {
    size_t errors = 0;       // a fatal error counts as 100
    std::string diagnostics; // formatted by Clang
    std::vector<u8> object;
    // What the next attempt should change.
    bool needs_kernel_types = false;
    std::set<std::string> clashes;
    std::set<std::string> missing_bodies;
    std::set<std::string> undeclared;
    bool lacks_header = false;

    bool has_probes = false;
    std::set<std::string> with_assembly; // inline functions that a PROBE cannot call
    std::exception_ptr failure;          // what `scope_of` or a scope threw
    std::vector<Translation> translations;
    UsedNames names;
    Attempt attempt; // the attempt that gave this result; its kernel_types pointer dangles
};

// Loads the Clang library with dlopen() on first use, so that other commands never load it.
CompileResult compile(const CompileRequest& request);

// The options, for the `clang` binary, that give the same headers and macros. `bundle` is the
// folder of the bundled headers.
std::vector<std::string> header_options(const CompileRequest& request, const Attempt& attempt,
                                        const std::string& bundle);

// The text of a bundled header with `attempt.withdrawn` renamed, or nullopt to use it unchanged.
std::optional<std::string> changed_header(const EmbeddedFile& file, const Attempt& attempt);

// Fails if the Clang library cannot be loaded.
void check_compiler();
std::span<const EmbeddedFile> compiler_headers();

// The Clang library's exports, found with dlsym().
extern "C" __attribute__((visibility("default"))) void
probec_headers(std::span<const EmbeddedFile>* headers);
extern "C" __attribute__((visibility("default"))) void
probec_compile(const CompileRequest* request, const Attempt* attempt, CompileResult* result);

} // namespace probec
