#include "common/base/cache.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/trust.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

namespace probec {
namespace {

unsigned long crc_of(std::string_view text) {
    return crc32_z(0, bytes_of(text).data(), text.size());
}

// With only one place for each key, two entries of one run could replace each other every time.
std::array<std::string, 2> files_for(const std::string& key) {
    constexpr unsigned long files = 1024;
    const auto path = [](unsigned long number) {
        return fmt::format("{}/results/{:03x}", cache_directory(), number % files);
    };
    return {path(crc_of(key)), path(crc_of(key) / files)};
}

// A file has this, then the checksum of the value, and then the value.
std::string heading_for(const std::string& key) {
    static const std::string own_build = file_signature("/proc/self/exe");
    return fmt::format("{}\n{}\n{}\n", own_build, key.size(), key);
}

std::string checksum_line(std::string_view value) {
    return fmt::format("{:08x}\n", crc_of(value));
}

// The file that has the key's entry, or else the one to put it in: an unused one, or the older.
std::string cache_file(const std::string& key) {
    const auto paths = files_for(key);
    for (const std::string& path : paths)
        if (std::string start = heading_for(key);
            is_file(path) && std::ifstream(path).read(start.data(), std::ssize(start)) &&
            start == heading_for(key))
            return path;
    return std::ranges::min(paths, {}, [](const std::string& path) {
        std::error_code ignored; // which gives the earliest time
        return std::filesystem::last_write_time(path, ignored);
    });
}

// Root must not leave its files in the home of the user who ran sudo.
bool is_in_own_folder(const std::string& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? status.st_uid == geteuid()
           : directory_of(path) != path     ? is_in_own_folder(directory_of(path))
                                            : false;
}

} // namespace

std::string cache_directory() {
    const std::string chosen = environment("XDG_CACHE_HOME");
    return (chosen.empty() ? environment("HOME") + "/.cache" : chosen) + "/probec";
}

std::optional<std::string> read_cache(const std::string& key) try {
    const std::string path = cache_file(key);
    if (!is_file(path) || !is_in_own_folder(path) || !is_safe_for_root(path))
        return std::nullopt;
    const Mapping file = Mapping::of_file(path, false);
    const std::string_view text = text_of(file.bytes());
    const std::string heading = heading_for(key);
    const size_t start = heading.size() + checksum_line({}).size();
    if (text.size() < start || !text.starts_with(heading) ||
        !text.substr(heading.size()).starts_with(checksum_line(text.substr(start))))
        return std::nullopt;
    return std::string(text.substr(start));
} catch (const Error&) {
    return std::nullopt;
}

void write_cache(const std::string& key, std::string_view value) try {
    namespace fs = std::filesystem;
    const std::string path = cache_file(key);
    const std::string folder = directory_of(path);
    std::error_code ignored; // write_file() fails then
    if (!is_in_own_folder(folder))
        return;
    if (fs::create_directories(folder, ignored))
        fs::permissions(folder, fs::perms::owner_all, ignored);
    if (!is_safe_for_root(folder))
        return;
    fs::remove(path, ignored); // write_file() would follow a link
    write_file(path, bytes_of(heading_for(key) + checksum_line(value).append(value)));
} catch (const Error&) {
    return;
}

std::string file_signature(const std::string& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0)
        return "";
    return fmt::format("{} {} {}.{} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                       status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

} // namespace probec
