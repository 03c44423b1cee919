#include "base/trust.h"

#include "base/file.h"
#include "base/report.h"
#include "base/text.h"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

namespace probec {
namespace {

// Many distributions give each user a group of their own, which may write their files.
bool is_private_group(gid_t group, uid_t user) {
    const passwd* owner = getpwuid(user);
    const struct group* entry = getgrgid(group);
    return owner != nullptr && entry != nullptr && owner->pw_gid == group &&
           entry->gr_mem[0] == nullptr && std::string_view(owner->pw_name) == entry->gr_name;
}

bool is_safe(const std::string& path, bool is_last) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0)
        return true;
    if (status.st_uid != 0 && parse_number(environment("SUDO_UID")) != status.st_uid)
        return false;
    // In a sticky directory, others cannot replace what they do not own.
    if (!is_last && (status.st_mode & S_ISVTX) != 0)
        return true;
    return (status.st_mode & S_IWOTH) == 0 &&
           ((status.st_mode & S_IWGRP) == 0 || is_private_group(status.st_gid, status.st_uid));
}

} // namespace

bool trusted(const std::string& path) {
    static std::set<std::string> reported;
    if (geteuid() != 0)
        return true;
    const std::string real = real_path(path);
    for (std::string part = real; part.size() > 1; part = directory_of(part))
        if (!is_safe(part, part == real)) {
            if (reported.insert(part).second)
                warn(fmt::format("ignoring '{}': another user can write '{}'", path, part),
                     "if you trust it, name it with -k, -m or --kernel-headers");
            return false;
        }
    return true;
}

} // namespace probec
