#include "common/arch/arch.h"

#include "common/base/text.h"

#include <algorithm>
#include <array>

namespace probec {
namespace {

constexpr std::array processors{x86_64, arm64};

} // namespace

const Register* Arch::find_register(u64 number) const {
    const auto found = std::ranges::find(registers, number, &Register::number);
    return found == registers.end() ? nullptr : &*found;
}

const Register* Arch::find_register(std::string_view wanted) const {
    const auto found = std::ranges::find_if(registers, [&](const Register& candidate) {
        return candidate.name == wanted || (!wanted.empty() && candidate.alias == wanted);
    });
    return found == registers.end() ? nullptr : &*found;
}

bool Arch::preserves(u32 number) const {
    return std::ranges::find(preserved_registers, number) != preserved_registers.end();
}

const Arch& host_arch() {
#if defined(__x86_64__)
    return x86_64();
#elif defined(__aarch64__)
    return arm64();
#else
#error "probec runs on x86-64 and arm64"
#endif
}

const Arch* find_arch(u16 elf_machine) {
    for (const auto describe : processors)
        if (describe().elf_machine == elf_machine)
            return &describe();
    return nullptr;
}

std::string supported_files_hint() {
    std::vector<std::string> names;
    names.reserve(std::size(processors));
    for (const auto describe : processors)
        names.emplace_back(describe().name);
    return "probec reads " + join(names, " and ") + " files";
}

} // namespace probec
