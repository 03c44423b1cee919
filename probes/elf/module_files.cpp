#include "probes/elf/module_files.h"

#include "common/base/text.h"
#include "common/base/trust.h"
#include "common/kernel/running.h"
#include "probes/elf/debug_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace probec {

ModuleFiles::ModuleFiles(const std::string& release, const std::string& kernel_path) {
    const std::string installed = "/lib/modules/" + release;
    std::vector<std::string> roots{debug_root + installed, installed};
    if (!kernel_path.empty()) {
        // A build tree, or packages that were unpacked somewhere else than /.
        const std::string real = real_path(kernel_path);
        const std::string prefix = real.substr(0, real.find(debug_root));
        roots.insert(roots.begin(), {prefix + debug_root + installed, prefix + installed});
        if (is_file(directory_of(real) + "/modules.order"))
            roots.insert(roots.begin(), directory_of(real));
    }
    for (const std::string& root : roots)
        if (is_directory(root) && std::ranges::count(roots_, real_path(root)) == 0) {
            roots_.push_back(real_path(root));
            read_index(root);
        }
}

void ModuleFiles::read_index(const std::string& root) {
    auto index = try_read_file(root + "/modules.dep");
    if (!index)
        index = try_read_file(root + "/modules.order");
    const std::string text = index.value_or("");
    std::vector<std::string_view> lines = split(text, '\n');
    // Out-of-tree modules count even before depmod has run.
    std::vector<std::string> outside = list_tree(root + "/updates");
    std::ranges::move(list_tree(root + "/extra"), std::back_inserter(outside));
    for (const std::string_view path : outside)
        lines.insert(lines.begin(), path.substr(root.size() + 1));
    for (std::string_view line : lines) {
        line = line.substr(0, line.find(':'));
        line = line.substr(0, line.ends_with(".o") ? line.size() - 2 : line.rfind(".ko"));
        if (!line.empty())
            relative_paths_.try_emplace(module_name_of(line), std::string(line) + ".ko");
    }
}

std::string ModuleFiles::add(const std::string& path) {
    std::string name = module_name_of(path);
    added_[name] = path;
    return name;
}

std::vector<std::string> ModuleFiles::names() const {
    const auto keys = std::views::keys(relative_paths_);
    return {keys.begin(), keys.end()};
}

std::vector<std::string> ModuleFiles::paths(const std::string& module) const {
    return find_paths(module, roots_.size());
}

std::optional<std::string> ModuleFiles::first_path(const std::string& module) const {
    const std::vector<std::string> found = find_paths(module, 1);
    return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::vector<std::string> ModuleFiles::find_paths(const std::string& module, size_t most) const {
    if (const auto added = added_.find(module); added != added_.end())
        return {added->second};
    std::vector<std::string> found;
    const auto relative = relative_paths_.find(module);
    if (relative == relative_paths_.end())
        return found;
    for (const std::string& root : roots_)
        for (const char* suffix : {"", ".xz", ".zst", ".gz", ".debug"})
            if (std::string path = fmt::format("{}/{}{}", root, relative->second, suffix);
                found.size() < most && is_file(path) && trusted(path)) {
                found.push_back(std::move(path));
                break;
            }
    return found;
}

Image::Files ModuleFiles::open(const std::string& module, std::string build_id) const {
    const std::vector<std::string> candidates = paths(module);
    if (build_id.empty() && !candidates.empty())
        build_id = ElfFile(candidates.back()).build_id();
    for (const std::string& path : candidates) {
        auto file = std::make_unique<ElfFile>(path);
        const bool has_code = std::ranges::any_of(file->sections(), [](const Section& section) {
            return section.is_code() && section.type != SHT_NOBITS;
        });
        if (!has_code || file->build_id() != build_id)
            continue;
        Image::Files files{std::move(file)};
        if (files.code->has_contents(".debug_info"))
            return files;
        std::vector<std::string> others = debug_link_paths(*files.code);
        others.insert(others.end(), candidates.begin(), candidates.end());
        files.debug = find_debug_file(others, build_id, "module " + module);
        return files;
    }
    return {};
}

} // namespace probec
