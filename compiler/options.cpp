// The Clang options and header edits for an Attempt. Linked into both probec and its Clang library.

#include "compiler/compiler.h"

#include <unistd.h>

namespace probec {

std::optional<std::string> changed_header(const EmbeddedFile& file, const Attempt& attempt) {
    const std::string_view path = file.name;
    if (attempt.withdrawn.empty() || path.starts_with("uapi/") || path.starts_with("clang/"))
        return std::nullopt;
    std::string text(file.text());
    const auto in_word = [&](size_t at) {
        return at < text.size() &&
               (std::isalnum(static_cast<u8>(text[at])) != 0 || text[at] == '_');
    };
    for (const std::string& name : attempt.withdrawn)
        for (size_t at = text.find(name); at != std::string::npos; at = text.find(name, at + 1))
            if (!in_word(at - 1) && !in_word(at + name.size()))
                text.insert(at + name.size(), "_of_probec");
    return text;
}

std::vector<std::string> header_options(const CompileRequest& request, const Attempt& attempt,
                                        const std::string& bundle_root) {
    std::vector<std::string> options{
        "-std=gnu17",
        "-Wno-unused-value",
        "-Wno-pointer-sign",
        "-fno-builtin-printf",
        "-D__KERNEL__",
        "-D__PROBEC__",
        "-D__NR_CPUS__=" + std::to_string(sysconf(_SC_NPROCESSORS_CONF)),
        "-DLINUX_VERSION_CODE=" + std::to_string(request.kernel_version),
        "-D__TARGET_ARCH_" + std::string(request.arch->kernel.name),
        "-D__" + std::string(request.arch->gnu_name) + "__"};
    const auto add = [&](const char* option, const std::string& value) {
        options.insert(options.end(), {option, value});
    };
    if (attempt.with_kernel_headers ? request.headers_embed_tags : attempt.types_embed_tags)
        options.insert(options.end(), {"-fms-extensions", "-Wno-microsoft-anon-tag"});
    if (attempt.without_perf_macros)
        add("-D", "PROBEC_WITHOUT_PERF_MACROS");
    for (const std::string& define : request.defines)
        add("-D", define);
    for (const std::string& directory : request.include_directories)
        add("-I", directory);
    add("-isystem", bundle_root + "include");
    add("-isystem", bundle_root + "libbpf");
    if (request.has_probes) {
        options.insert(options.end(), {"-DBPF_NO_PRESERVE_ACCESS_INDEX", "-D__NO_FORTIFY",
                                       "-Wno-address-of-packed-member",
                                       "-Wno-deprecated-non-prototype", "-Wno-array-bounds"});
        if (request.arch->kernel.page_size != 0)
            add("-D", "PROBEC_PAGE_SIZE=" + std::to_string(request.arch->kernel.page_size));
        add("-include", bundle_root + "include/probec/scope.h");
    }
    if (attempt.with_kernel_headers) {
        for (const std::string& directory : request.kernel_directories)
            add("-isystem", directory);
        add("-include", bundle_root + "include/probec/kernel_headers.h");
    } else {
        for (const char* directory : {"standins", "uapi", ""})
            add("-isystem", bundle_root + directory);
    }
    add("-isystem", bundle_root + "clang");
    if (attempt.kernel_types != nullptr)
        add("-include", bundle_root + "include/probec/kernel_types.h");
    if (request.has_probes && !attempt.with_kernel_headers)
        add("-include", bundle_root + "include/probec/scope_basics.h");
    options.insert(options.end(), request.clang_options.begin(), request.clang_options.end());
    return options;
}

} // namespace probec
