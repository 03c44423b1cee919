#include "common/kernel/build_tree.h"

#include "common/base/file.h"
#include "common/base/trust.h"

namespace probec {

std::string build_tree_image() {
    for (std::string folder = real_path("."); folder.size() > 1; folder = directory_of(folder))
        if (is_file(folder + "/vmlinux") &&
            (is_file(folder + "/.config") || is_file(folder + "/Makefile") ||
             is_directory(folder + "/include/generated")))
            return trusted(folder + "/vmlinux") ? folder + "/vmlinux" : "";
    return "";
}

} // namespace probec
