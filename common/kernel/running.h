// What the running kernel says about itself in /proc and /sys.
#pragma once

#include "common/base/ints.h"

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace probec {

std::string kernel_release();
// Empty where the kernel does not say.
std::string kernel_build_id();

// In nanoseconds, as BPF programs see it: without the offset of probec's time namespace.
u64 monotonic_time();

std::vector<std::string> loaded_modules();
// With a number that is new for each load of a module.
std::map<std::string, u64> module_loads();
bool module_is_loaded(const std::string& module);
std::string module_build_id(const std::string& module);
// Nothing where the section is gone or addresses are hidden.
std::optional<u64> module_section_address(const std::string& module, const std::string& section);
// The kernel's name for the module in a file: "snd_hda" for ".../snd-hda.ko.xz".
std::string module_name_of(std::string_view path);

struct KernelSymbol {
    u64 address = 0; // 0 where addresses are hidden
    char type = 't'; // as nm prints it
    std::string_view name;
    std::string_view module;
};

// Goes through /proc/kallsyms until `visit` returns false. The kernel takes a while to list it all,
// so a whole listing is kept until a module comes or goes, or until it is forgotten.
void for_each_kernel_symbol(const std::function<bool(const KernelSymbol&)>& visit);
void forget_kernel_symbols();
std::optional<u64> kernel_symbol_address(std::string_view name, std::string_view module = {});

} // namespace probec
