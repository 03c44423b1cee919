#include "common/kernel/running.h"

#include "common/arch/arch.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/elf/elf_file.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <sys/stat.h>

namespace probec {
namespace {

std::string build_id_from(const std::string& path) {
    return build_id_in(bytes_of(try_read_file(path).value_or("")));
}

struct Kallsyms {
    std::map<std::string, u64> modules;
    std::string text;
};

Kallsyms& kept_kallsyms() {
    static Kallsyms kept;
    return kept;
}

} // namespace

std::string kernel_release() {
    utsname names{};
    uname(&names);
    return names.release;
}

std::string kernel_build_id() {
    static const std::string id = build_id_from("/sys/kernel/notes");
    return id;
}

u64 monotonic_time() {
    using std::chrono::nanoseconds;
    static const nanoseconds offset = [] {
        std::string clock;
        i64 whole = 0;
        i64 fraction = 0;
        std::ifstream("/proc/self/timens_offsets") >> clock >> whole >> fraction;
        return std::chrono::seconds(whole) + nanoseconds(fraction);
    }();
    return static_cast<u64>(
        nanoseconds(std::chrono::steady_clock::now().time_since_epoch() - offset).count());
}

std::vector<std::string> loaded_modules() {
    std::vector<std::string> names;
    const std::string table = try_read_file("/proc/modules").value_or("");
    for (const std::string_view line : split(table, '\n'))
        if (!line.empty())
            names.emplace_back(line.substr(0, line.find(' ')));
    return names;
}

// A reloaded module may get its old address, but its /sys/module directory gets a new inode.
std::map<std::string, u64> module_loads() {
    std::map<std::string, u64> modules;
    for (const std::string& name : loaded_modules())
        if (struct stat status{};
            module_is_loaded(name) && stat(("/sys/module/" + name).c_str(), &status) == 0)
            modules[name] = status.st_ino;
    return modules;
}

bool module_is_loaded(const std::string& module) {
    const auto state = try_read_file(fmt::format("/sys/module/{}/initstate", module));
    return state && trim(*state) != "going";
}

std::string module_build_id(const std::string& module) {
    return build_id_from(fmt::format("/sys/module/{}/notes/.note.gnu.build-id", module));
}

std::optional<u64> module_section_address(const std::string& module, const std::string& section) {
    const auto text = try_read_file(fmt::format("/sys/module/{}/sections/{}", module, section));
    const auto address = parse_number(trim(text.value_or("")));
    return address == 0 ? std::nullopt : address;
}

std::vector<LivePatched> live_patched_functions() {
    const std::string root = "/sys/kernel/livepatch";
    std::vector<LivePatched> all;
    for (const std::string& patch : list_directory(root))
        for (const std::string& object : list_directory(fmt::format("{}/{}", root, patch)))
            for (const std::string& entry :
                 list_directory(fmt::format("{}/{}/{}", root, patch, object)))
                if (const size_t comma = entry.find(','); comma != npos) // as in SYMBOL,POSITION
                    all.push_back({patch, object, entry.substr(0, comma)});
    return all;
}

std::string module_name_of(std::string_view path) {
    std::string name(base_name(path));
    name.resize(std::min(name.size(), name.find(".ko")));
    std::ranges::replace(name, '-', '_');
    return name;
}

void for_each_kernel_symbol(const std::function<bool(const KernelSymbol&)>& visit) {
    bool has_text = false; // arm64's older kernels leave it out, so it is made up from _stext
    // Each line is "ADDRESS TYPE NAME", and then a tab and "[MODULE]" for a module's symbol.
    const auto visit_line = [&](std::string_view line) {
        constexpr size_t digits = 16;
        if (line.size() <= digits + 3)
            return true;
        KernelSymbol symbol{parse_number(line.substr(0, digits), 16).value_or(0),
                            line[digits + 1],
                            line.substr(digits + 3),
                            {}};
        if (const size_t tab = symbol.name.find("\t["); tab != std::string_view::npos) {
            symbol.module = symbol.name.substr(tab + 2, symbol.name.size() - tab - 3);
            symbol.name = symbol.name.substr(0, tab);
        }
        has_text |= symbol.name == "_text";
        if (const u64 head = host_arch().kernel.head_bytes;
            head != 0 && !has_text && symbol.name == "_stext" &&
            !visit({symbol.address != 0 ? symbol.address - head : 0, symbol.type, "_text", {}}))
            return false;
        return visit(symbol);
    };
    if (const Kallsyms& kept = kept_kallsyms();
        !kept.text.empty() && kept.modules == module_loads()) {
        std::ignore = std::ranges::all_of(split(kept.text, '\n'), visit_line);
        return;
    }
    const std::vector<std::string> modules_before = loaded_modules();
    std::ifstream table("/proc/kallsyms");
    if (!table)
        check_shortage("/proc/kallsyms");
    std::string text;
    for (std::string line; std::getline(table, line); text.append(line) += '\n')
        if (!visit_line(line))
            return;
    if (loaded_modules() == modules_before)
        kept_kallsyms() = {module_loads(), std::move(text)};
}

void forget_kernel_symbols() {
    kept_kallsyms() = {};
}

std::optional<u64> kernel_symbol_address(std::string_view name, std::string_view module) {
    // Only vmlinux's symbols are cached: a module's move when it is reloaded.
    static std::map<std::string, u64, std::less<>> known;
    if (const auto found = known.find(name); module.empty() && found != known.end())
        return found->second;
    std::optional<u64> address;
    for_each_kernel_symbol([&](const KernelSymbol& symbol) {
        if (symbol.name == name && symbol.module == module)
            address = symbol.address;
        return !address;
    });
    if (module.empty() && address.value_or(0) != 0)
        known.emplace(name, *address);
    return address == 0 ? std::nullopt : address;
}

} // namespace probec
