#pragma once

#include "common/kernel/btf.h"
#include "common/kernel/facts.h"
#include "common/model/point_scope.h"
#include "common/model/stored_sites.h"
#include "compiler/options.h"
#include "probes/elf/program_files.h"
#include "probes/spec/spec.h"

namespace probec {

class Catalog;
class NamedTypes;

struct ResolverOptions {
    std::string kernel;  // the path of vmlinux; empty for the running kernel
    std::string program; // for specs that name no target
    std::string module;  // likewise; a name or a path
    std::vector<std::string> source_roots;
    u64 string_bytes = 0;
    CompilerOptions compiler;                  // for a script, and for the macros in an expression
    std::shared_ptr<const StoredSites> stored; // used where the build IDs still match
    std::optional<Traced> traced; // set for a live run, whose `kernel` must be the running one
    bool uses_cache = true;
    std::function<void()> await_cache; // if set, waits for a search that is filling it
};

// Whether the spec probes user space. Its own exec= or module= overrides the options.
inline bool probes_a_program(const Spec& spec, const ResolverOptions& options) {
    return spec.trigger.is_address() &&
           (!spec.program.empty() || (spec.module.empty() && !options.program.empty()));
}

struct ListedFunction {
    std::string name;
    std::string module;
    std::string file;
    u64 line = 0;
    u64 out_of_line = 0; // sites of each kind
    u64 inlined = 0;
    u64 skipped = 0;
};

struct ListedLine {
    std::string function;
    std::string file;
    u64 line = 0;
    u64 relative_line = 0;
    u64 sites = 0;
    std::optional<std::string> source;
};

// For commands that load nothing: without -k, uses the vmlinux of the enclosing build tree.
ResolverOptions with_build_tree(ResolverOptions options);

// The entry point of probes/: turns specs into plain data. It keeps images open between calls.
class Resolver {
public:
    explicit Resolver(const ResolverOptions& options);
    Resolver(const Resolver&) = delete;
    Resolver& operator=(const Resolver&) = delete;
    ~Resolver();

    // FUNC:LABEL reads like a tracepoint. This makes it a label if only the function exists.
    Spec with_labels(Spec spec);
    // Says that `spec` will be resolved, so that one search of the debug info can serve several.
    void expect(const Spec& spec);
    Probe resolve(const Spec& written);
    // The sites that `probe` gains in a module that has just been loaded.
    std::vector<Site> resolve_in_module(const Spec& spec, const Probe& probe,
                                        const std::string& module);

    // What names mean at the spec's point, or null if that is optional and missing. The result must
    // not outlive the resolver.
    std::unique_ptr<PointScope> scope_of(const Spec& spec);
    // The expression in `spec.text`, outside any function: in the options' module, or the kernel.
    std::pair<Argument, std::shared_ptr<const Target>> locate_global(const Spec& given);
    // One of the kernel's arrays of struct trace_print_flags. Empty without a vmlinux file.
    const std::vector<Enumerator>& flag_names(const std::string& table);

    std::vector<ListedFunction> list_functions(const Spec& spec);
    // From each function's declaration to its last line with code.
    std::vector<ListedLine> list_lines(const Spec& spec);

    std::shared_ptr<const Target> kernel();
    // The link-time address of one of the kernel's symbols.
    std::optional<u64> kernel_symbol(const std::string& name);
    // From the first unit of the kernel's DWARF that defines the struct.
    std::optional<u64> kernel_member_offset(const char* structure, const char* member);

    std::string kernel_release();
    bool kernel_has(Feature feature);
    bool is_running_kernel();
    // Null without BTF.
    SharedBtf kernel_btf();
    // The path of the file with the kernel's DWARF, or empty.
    std::string kernel_debug_file();
    // The link-time address of the kernel's build ID, if there is a vmlinux file.
    std::optional<u64> kernel_build_id_address();
    // A link-time address as an offset from a uniquely named symbol, or else from _text.
    RelativeAddress kernel_relative_address(u64 address);
    // The function symbols that begin with `prefix`, in the options' program, module or kernel.
    std::vector<std::string> function_names(std::string_view prefix);

    // For the symbolizer, which shares the open images.
    Catalog& catalog() { return *catalog_; }

private:
    // Each of these calls the next: for each alternative point; with macros expanded, if it has
    // any.
    Probe stored_or_afresh(const Spec& spec);
    Probe resolve_afresh(const Spec& spec);
    Probe resolve_with_macros(const Spec& spec);
    Probe resolve_point(const Spec& spec);
    Spec with_macros_expanded(const Spec& spec);
    // From the kernel's DWARF. Null if it is unknown or ambiguous.
    const Type* kernel_type(const std::string& name);
    std::unique_ptr<PointScope> scope_of_point(const Spec& spec);
    Probe revive(const Probe& stored, const Spec& spec);
    // Null unless sites were stored for the kernel in question.
    const StoredKernel* stored_kernel();
    const Probe* stored_probe(const Spec& spec);

    ResolverOptions options_;
    std::unique_ptr<Catalog> catalog_;
    std::unique_ptr<NamedTypes> running_types_;
    u64 string_bytes_;
    std::optional<SharedBtf> kernel_btf_;
};

} // namespace probec
