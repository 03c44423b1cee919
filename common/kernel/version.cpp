#include "common/kernel/version.h"

#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr std::string_view banner_start = "Linux version ";

u32 code_of(std::string_view version) {
    auto parts = split(version.substr(0, version.find_first_not_of("0123456789.")), '.');
    parts.resize(3);
    u32 code = 0;
    for (const std::string_view part : parts)
        code = code << 8 | static_cast<u32>(std::min<u64>(parse_number(part, 10).value_or(0), 255));
    return code;
}

} // namespace

std::string banner_of(ElfFile& kernel) {
    const std::string_view constants = text_of(kernel.contents(".rodata"));
    for (size_t at = constants.find(banner_start); at != std::string_view::npos;
         at = constants.find(banner_start, at + 1))
        if (const std::string_view banner = constants.substr(at, constants.find('\0', at) - at);
            banner.size() > banner_start.size() && is_digit(banner[banner_start.size()]))
            return std::string(banner);
    return "";
}

std::string release_of(std::string_view banner) {
    const auto parts = words(banner);
    return parts.size() > 2 ? std::string(parts[2]) : "";
}

u32 version_code_of(std::string_view banner) {
    // Debian's release can have .0 as its sublevel; the real version is near the end of the banner.
    constexpr std::string_view mark = " Debian ";
    const u32 plain = code_of(release_of(banner));
    const size_t at = banner.rfind(mark);
    const u32 debian = at != std::string_view::npos ? code_of(banner.substr(at + mark.size())) : 0;
    return debian >> 8 == plain >> 8 ? debian : plain;
}

u32 running_version_code() {
    return version_code_of(try_read_file("/proc/version").value_or(""));
}

std::string version_text(u32 code) {
    return fmt::format("{}.{}.{}", code >> 16, code >> 8 & 0xff, code & 0xff);
}

std::optional<u32> tree_version_code(const std::string& folder) {
    const std::string makefile = try_read_file(folder + "/Makefile").value_or("");
    std::vector<std::string> parts;
    for (const std::string_view line : split(makefile, '\n'))
        if (const auto fields = words(line);
            fields.size() == 3 && fields[1] == "=" &&
            (fields[0] == "VERSION" || fields[0] == "PATCHLEVEL" || fields[0] == "SUBLEVEL"))
            parts.emplace_back(fields[2]);
    return parts.size() == 3 ? std::optional(code_of(join(parts, "."))) : std::nullopt;
}

} // namespace probec
