#include "cli/compile_source.h"

#include "base/report.h"
#include "binary/elf_file.h"
#include "cli/output.h"
#include "compiler/compiler.h"
#include "kernel/btf.h"
#include "kernel/version.h"

#include <fmt/core.h>
#include <iconv.h>

namespace probec {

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
    const Arch* arch = image ? find_arch(image->machine()) : nullptr;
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
        .arch = arch != nullptr ? arch : &host_arch(),
        .kernel_version = image ? version_code_of(banner_of(*image)) : running_version_code(),
        .colour = wants_colour(STDERR_FILENO),
        .kernel_types = kernel_types,
    });
    report_verbatim(result.diagnostics);
    if (!result.succeeded)
        throw AlreadyReported{};
    return std::move(result.object);
}

} // namespace probec
