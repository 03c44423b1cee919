#include "common/base/trust.h"

#include "common/base/file.h"
#include "common/base/report.h"
#include "common/base/text.h"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <set>

namespace probec {
namespace {

// Many distributions give each user a private group, so group write access lets nobody else in.
bool is_private_group(gid_t group, uid_t user) {
    const passwd* owner = getpwuid(user);
    const struct group* entry = getgrgid(group);
    return owner != nullptr && entry != nullptr && owner->pw_gid == group &&
           entry->gr_mem[0] == nullptr && std::string_view(owner->pw_name) == entry->gr_name;
}

bool is_safe(const std::string& path, bool is_last) {
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0)
        return true;
    if (status.st_uid != 0 && parse_number(environment("SUDO_UID")) != status.st_uid)
        return false;
    // In a sticky directory, others cannot replace what they do not own.
    if (S_ISLNK(status.st_mode) || (!is_last && (status.st_mode & S_ISVTX) != 0))
        return true;
    return (status.st_mode & S_IWOTH) == 0 &&
           ((status.st_mode & S_IWGRP) == 0 || is_private_group(status.st_gid, status.st_uid));
}

// Returns the component of `path` that another user can change, or "". Whoever can write a
// symlink's directory can replace it, so both the link's own path and its target are checked.
std::string unsafe_part(const std::string& path, bool is_last) {
    static std::map<std::pair<std::string, bool>, std::string> known;
    const auto [answer, is_new] = known.try_emplace({path, is_last});
    if (!is_new)
        return answer->second;
    std::error_code is_no_link;
    const std::string target = std::filesystem::read_symlink(path, is_no_link);
    const std::string folder = directory_of(path);
    std::string part = folder != path ? unsafe_part(folder, false) : "";
    if (part.empty() && !is_safe(path, is_last))
        part = path;
    if (part.empty() && !is_no_link)
        part = unsafe_part(target.starts_with('/') ? target : folder + '/' + target, is_last);
    return answer->second = part;
}

std::string part_unsafe_for_root(const std::string& path) {
    std::error_code ignored;
    return geteuid() == 0 && access(path.c_str(), F_OK) == 0
               ? unsafe_part(std::filesystem::absolute(path, ignored), true)
               : "";
}

} // namespace

bool is_safe_for_root(const std::string& path) {
    return part_unsafe_for_root(path).empty();
}

bool trusted(const std::string& path) {
    static std::set<std::string> reported;
    const std::string part = part_unsafe_for_root(path);
    if (!part.empty() && reported.insert(part).second)
        warn(fmt::format("ignoring '{}': another user can write '{}'", path, part),
             "if you trust it, name it with -k, -m or --kernel-headers");
    return part.empty();
}

} // namespace probec
