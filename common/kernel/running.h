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
// Empty if /sys/kernel/notes has no build ID.
std::string kernel_build_id();

// CLOCK_MONOTONIC in nanoseconds, as bpf_ktime_get_ns() sees it: without a time namespace's offset.
u64 monotonic_time();

std::vector<std::string> loaded_modules();
// Maps each loaded module to a number that changes when the module is reloaded.
std::map<std::string, u64> module_loads();
bool module_is_loaded(const std::string& module);
std::string module_build_id(const std::string& module);
// Returns nullopt if the section has been freed or kptr_restrict hides its address.
std::optional<u64> module_section_address(const std::string& module, const std::string& section);
// The kernel's name for the module in a file: "snd_hda" for ".../snd-hda.ko.xz".
std::string module_name_of(std::string_view path);

struct LivePatched {
    std::string patch;
    std::string object; // a module, or "vmlinux"
    std::string symbol;
};

// The functions that live patches have replaced.
std::vector<LivePatched> live_patched_functions();

struct KernelSymbol {
    u64 address = 0; // 0 if kptr_restrict hides addresses
    char type = 't'; // as nm prints it
    std::string_view name;
    std::string_view module;
};

// Walks /proc/kallsyms until `visit` returns false. Reading it is slow, so a complete listing is
// cached until a module is loaded or unloaded, or forget_kernel_symbols() is called.
void for_each_kernel_symbol(const std::function<bool(const KernelSymbol&)>& visit);
void forget_kernel_symbols();
std::optional<u64> kernel_symbol_address(std::string_view name, std::string_view module = {});

} // namespace probec
