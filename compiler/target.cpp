#include "compiler/target.h"

#include "common/base/error.h"
#include "common/base/report.h"
#include "common/base/trust.h"
#include "common/elf/elf_file.h"
#include "common/elf/symbols.h"
#include "common/kernel/btf.h"
#include "common/kernel/btf_header.h"
#include "common/kernel/build_tree.h"
#include "common/kernel/headers.h"
#include "common/kernel/running.h"
#include "common/kernel/version.h"

#include <fmt/core.h>
#include <unistd.h>

#include "common/base/output.h"
#include <algorithm>

namespace probec {
namespace {

KernelHeaders headers_for(const CompilerOptions& options, const std::string& path,
                          const std::string& release, const Arch& arch) {
    if (!options.kernel_headers)
        return find_kernel_headers(release, path.empty() ? build_tree_image() : path, arch);
    const std::string& named = *options.kernel_headers;
    KernelHeaders headers = named.empty() ? KernelHeaders{} : kernel_headers_in(named, arch);
    if (!named.empty() && headers.directories.empty())
        fail(fmt::format("'{}' has no configured kernel headers", named),
             "name a tree after 'make modules_prepare', or a folder such as "
             "/lib/modules/RELEASE/build");
    return headers;
}

// Where the config chooses it. The kernel's zero page is an array of that size.
std::optional<u64> chosen_page_size(ElfFile* image) {
    if (image == nullptr)
        return getpagesize();
    Symbols symbols(*image);
    const auto zeros = symbols.named("empty_zero_page");
    return zeros.empty() ? std::nullopt : std::optional(zeros[0]->size);
}

} // namespace

CompileRequest request_for_target(const std::string& path, bool is_program,
                                  const CompilerOptions& options) {
    const auto image = path.empty() ? nullptr : std::make_shared<ElfFile>(path);
    const Arch* own = image ? find_arch(image->machine()) : nullptr;
    const Arch& arch = own != nullptr ? *own : host_arch();
    const std::string banner = image ? banner_of(*image) : "";
    const std::string release = image ? release_of(banner) : kernel_release();
    const auto read_types = [image] {
        SharedBtf types =
            image ? SharedBtf(btf_from(image->contents(".BTF"))) : running_kernel_btf();
        if (!types)
            fail(fmt::format("vmlinux.h is made from BTF, and {} has none",
                             image ? image->path() : "the running kernel"),
                 "name a kernel built with CONFIG_DEBUG_INFO_BTF with -k, or declare the types");
        return types;
    };
    const KernelHeaders headers = headers_for(options, path, release, arch);
    const u32 version = image ? version_code_of(banner) : running_version_code();
    constexpr u32 unsigned_char_version = 0x060200; // kbuild has -funsigned-char from 6.2
    const auto may_read = [found = options.kernel_headers
                                       ? std::vector<std::string>{}
                                       : headers.directories](const std::string& file) {
        return std::ranges::none_of(
                   found, [&](const std::string& folder) { return file.starts_with(folder); }) ||
               trusted(file);
    };
    std::vector<std::string> defines = options.defines;
    if (const auto size = arch.kernel.page_size == 0 ? chosen_page_size(image.get()) : std::nullopt)
        defines.push_back(fmt::format("PROBEC_PAGE_SIZE={}", *size));
    return {
        .defines = std::move(defines),
        .include_directories = options.include_directories,
        .arch = &arch,
        .kernel_version = version,
        .colour = wants_colour(STDERR_FILENO),
        .kernel_types =
            [read_types](const UsedNames* names) { return c_header_of(read_types().get(), names); },
        .kernel_functions =
            [read_types](const std::set<std::string>& names) {
                return kfunc_declarations(read_types().get(), names);
            },
        .kernel_directories = headers.directories,
        .kernel_release = options.kernel_headers ? headers.release : release,
        .headers_embed_tags = headers.embeds_tags,
        .may_read = may_read,
        .clang_options = options.clang_options,
        .is_char_signed = arch.is_char_signed && (version < unsigned_char_version || is_program),
    };
}

} // namespace probec
