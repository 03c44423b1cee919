#include "script/compile_source.h"

#include "base/output.h"
#include "base/report.h"
#include "base/text.h"
#include "binary/elf_file.h"
#include "compiler/compiler.h"
#include "kernel/btf.h"
#include "kernel/headers.h"
#include "kernel/running.h"
#include "kernel/version.h"

#include <fmt/core.h>
#include <iconv.h>

namespace probec {
namespace {

KernelHeaders headers_for(const ScriptOptions& options, const std::string& release,
                          const Arch& arch) {
    if (!options.kernel_headers)
        return find_kernel_headers(release, options.resolver.kernel, arch);
    const std::string& named = *options.kernel_headers;
    KernelHeaders headers = named.empty() ? KernelHeaders{} : kernel_headers_in(named, arch);
    if (!named.empty() && headers.directories.empty())
        fail(fmt::format("'{}' has no configured kernel headers", named),
             "name a tree after 'make modules_prepare', or a folder such as "
             "/lib/modules/RELEASE/build");
    if (!named.empty() && options.resolver.will_run && headers.release != release)
        fail(fmt::format("the headers in '{}' are for {}, not {}", named, headers.release, release),
             "they would give wrong values; name this kernel's, or use vmlinux.h");
    return headers;
}

} // namespace

std::string as_utf8(const std::string& path, std::string contents) {
    if (contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff")) {
        const Handle<void, iconv_close> converter(iconv_open("UTF-8", "UTF-16"));
        std::string converted(contents.size() * 2, '\0');
        char* in = contents.data();
        char* out = converted.data();
        size_t in_left = contents.size();
        size_t out_left = converted.size();
        iconv(converter.get(), &in, &in_left, &out, &out_left);
        if (in_left == 0)
            contents = converted.substr(0, converted.size() - out_left);
    }
    if (contents.find('\0') != std::string::npos)
        fail(fmt::format("'{}' is neither C source nor a BPF object", path),
             "name a script saved as UTF-8, or an object from 'probec compile'");
    return contents;
}

std::vector<u8> compile_source(const std::string& source, const ScriptOptions& options) {
    std::optional<ElfFile> image;
    if (!options.resolver.kernel.empty())
        image.emplace(options.resolver.kernel);
    const Arch* own = image ? find_arch(image->machine()) : nullptr;
    const Arch& arch = own != nullptr ? *own : host_arch();
    const std::string banner = image ? banner_of(*image) : "";
    const std::string release = image ? release_of(banner) : kernel_release();
    const KernelHeaders headers = headers_for(options, release, arch);
    const auto kernel_types = [&] {
        const Btf types = image ? btf_from(image->contents(".BTF")) : running_kernel_btf();
        if (!types)
            fail(fmt::format("vmlinux.h is made from BTF, and {} has none",
                             image ? image->path() : "the running kernel"),
                 "name a kernel built with CONFIG_DEBUG_INFO_BTF with -k, or declare the types");
        return c_header_of(types.get());
    };
    CompileResult result = compile({
        .path = options.input,
        .source = source,
        .defines = options.defines,
        .include_directories = options.include_directories,
        .arch = &arch,
        .kernel_version = image ? version_code_of(banner) : running_version_code(),
        .colour = wants_colour(STDERR_FILENO),
        .kernel_types = kernel_types,
        .kernel_directories = headers.directories,
        .kernel_release = headers.release,
        .clang_options = options.clang_options,
    });
    report_verbatim(result.diagnostics);
    if (result.lacks_header && headers.directories.empty())
        report_verbatim(
            fmt::format("note: for the kernel's own headers, install those of {} or name "
                        "them with --kernel-headers; \"vmlinux.h\" has its types\n",
                        printable(release)));
    if (result.errors != 0)
        throw AlreadyReported{};
    return std::move(result.object);
}

} // namespace probec
