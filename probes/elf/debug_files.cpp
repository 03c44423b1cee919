#include "probes/elf/debug_files.h"

#include "common/base/reader.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/base/trust.h"
#include "common/kernel/build_tree.h"
#include "common/kernel/distribution.h"
#include "common/kernel/running.h"
#include "probes/elf/debuginfod.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>

namespace probec {
namespace {

std::unique_ptr<ElfFile> try_debug_file(const std::string& path, const std::string& build_id,
                                        const std::string& what) {
    if (!is_file(path))
        return nullptr;
    try {
        auto file = std::make_unique<ElfFile>(path);
        if (!file->has_contents(".debug_info") && !file->has_contents(".debug_str"))
            return nullptr;
        if (file->build_id() == build_id)
            return file;
        warn(fmt::format("ignoring '{}': it is from another build than {}", path, what),
             fmt::format("its build ID is {}, not {}", file->build_id(), build_id));
    } catch (const Error& error) {
        warn(error.diagnostic);
    }
    return nullptr;
}

u32 checksum_of(const std::string& path) {
    const Mapping mapping = Mapping::of_file(path);
    return static_cast<u32>(crc32_z(0, mapping.bytes().data(), mapping.bytes().size()));
}

// The files that .gnu_debuglink may name. Without a build ID, its CRC is the only proof of a match.
} // namespace

// A file beside the code is as trustworthy as the code.
std::vector<std::string> debug_link_paths(ElfFile& code) {
    Reader link(code.contents(".gnu_debuglink"), ".gnu_debuglink");
    if (link.done())
        return {};
    const std::string_view name = link.c_string();
    const auto checksum = link.seek(round_up(link.offset(), 4)).read<u32>();
    const std::string directory = directory_of(real_path(code.path()));
    std::vector<std::string> paths;
    for (const std::string& place : {directory, directory + "/.debug", debug_root + directory})
        if (std::string path = fmt::format("{}/{}", place, name);
            is_file(path) && (place.starts_with(directory) || trusted(path)) &&
            (!code.build_id().empty() || checksum_of(path) == checksum))
            paths.push_back(std::move(path));
    return paths;
}

std::unique_ptr<ElfFile> find_debug_file(const std::vector<std::string>& paths,
                                         const std::string& build_id, const std::string& what) {
    std::vector<std::string> tried;
    for (const std::string& path : paths) {
        if (std::ranges::count(tried, real_path(path)) != 0)
            continue;
        tried.push_back(real_path(path));
        if (auto file = try_debug_file(path, build_id, what))
            return file;
    }
    if (build_id.size() <= 2)
        return nullptr;
    const std::string installed = fmt::format("{}/.build-id/{}/{}.debug", debug_root,
                                              build_id.substr(0, 2), build_id.substr(2));
    if (auto file = trusted(installed) ? try_debug_file(installed, build_id, what) : nullptr)
        return file;
    // A file in debuginfod's cache may be damaged; if so, delete it and download it once more.
    for (int turn = 0; turn < 2; turn++) {
        const auto downloaded = download_debug_file(build_id, what);
        if (!downloaded || !trusted(*downloaded))
            break;
        if (auto file = try_debug_file(*downloaded, build_id, what))
            return file;
        unlink(downloaded->c_str());
    }
    return nullptr;
}

Image::Files with_debug_file(std::unique_ptr<ElfFile> code) {
    Image::Files files{std::move(code)};
    if (!files.code->has_contents(".debug_info"))
        files.debug = find_debug_file(debug_link_paths(*files.code), files.code->build_id(),
                                      fmt::format("'{}'", files.code->path()));
    return files;
}

std::unique_ptr<ElfFile> find_supplement(const ElfFile& owner, const std::string& path,
                                         const std::string& build_id) {
    const std::string beside = directory_of(real_path(owner.path())) + '/' + path;
    auto file = find_debug_file({path.starts_with('/') ? path : beside}, build_id,
                                fmt::format("the dwz file of '{}'", owner.path()));
    if (!file)
        fail(fmt::format("part of the debug info of '{}' is in '{}', which is missing",
                         owner.path(), path),
             "install the whole debug package");
    return file;
}

std::unique_ptr<ElfFile> find_running_kernel() {
    const std::string build_id = kernel_build_id();
    if (build_id.empty())
        return nullptr;
    const std::string release = kernel_release();
    std::vector<std::string> paths{build_tree_image()};
    for (const char* place :
         {"{0}/boot/vmlinux-{1}", "{0}/lib/modules/{1}/vmlinux", "{0}/vmlinux-{1}",
          "/lib/modules/{1}/build/vmlinux", "/lib/modules/{1}/vmlinux", "/boot/vmlinux-{1}"})
        paths.push_back(fmt::format(fmt::runtime(place), debug_root, release));
    std::erase_if(paths, [](const std::string& path) { return !is_file(path) || !trusted(path); });
    return find_debug_file(paths, build_id, "the running kernel");
}

std::string kernel_debug_hint() {
    return fmt::format("name the kernel's vmlinux with -k, or get its debug info: {}",
                       fix_for(Need::DebugInfo));
}

} // namespace probec
