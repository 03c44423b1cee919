#include "probes/elf/sources.h"

#include "common/base/cache.h"
#include "common/base/text.h"
#include "probes/elf/debuginfod.h"

namespace probec {

// The source tree may have moved since the build, so each root is tried with ever shorter suffixes.
std::optional<std::string> Sources::search_roots(const std::string& path) const {
    const std::string whole = '/' + path;
    for (const std::string& root : roots_)
        for (size_t at = 0; at != std::string::npos; at = whole.find('/', at + 1))
            if (is_file(root + whole.substr(at)))
                return root + whole.substr(at);
    return is_file(path) ? std::optional(path) : std::nullopt;
}

std::string Sources::signature_of(const std::string& path) {
    return file_signature(search_roots(path).value_or(""));
}

std::optional<std::string> Sources::find_locally(const std::string& path) {
    auto found = search_roots(path);
    looked_for_.try_emplace(path, file_signature(found.value_or("")));
    return found;
}

const SourceFile* Sources::local_file(const Image& image, const std::string& path) {
    const auto [entry, added] = tokenised_.try_emplace(path);
    if (added && find_locally(path))
        entry->second = std::make_unique<SourceFile>(join(lines(image, path), "\n"));
    return entry->second.get();
}

const std::vector<std::string>& Sources::lines(const Image& image, const std::string& path) {
    const auto [entry, added] = read_.try_emplace(path);
    if (!added)
        return entry->second;
    auto found = find_locally(path);
    if (!found)
        found = download_source(image.target()->build_id, path);
    if (found)
        if (const auto text = try_read_file(*found))
            for (const std::string_view line : split(*text, '\n'))
                entry->second.emplace_back(line.substr(0, line.find('\r')));
    return entry->second;
}

} // namespace probec
