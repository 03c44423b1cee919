#include "loader/attach/address_book.h"
#include "common/base/error.h"
#include "common/kernel/running.h"

#include <fmt/core.h>

namespace probec {

std::optional<u64> AddressBook::find(const Target& target, const RelativeAddress& address) {
    std::optional<u64> base;
    if (address.base.empty()) {
        if (!running_text_)
            running_text_ = kernel_symbol_address("_text");
        if (const auto& text = *running_text_)
            base = *text - linked_text_;
    } else if (target.kind == Target::Kind::Module) {
        base = module_section_address(target.name, address.base);
    }
    if (!base && !address.base.empty() && !address.base.starts_with('.'))
        base = kernel_symbol_address(address.base, target.name);
    return base ? std::optional(*base + address.offset) : std::nullopt;
}

u64 AddressBook::require(const Target& target, const RelativeAddress& address) {
    const auto found = find(target, address);
    if (!found && !address.base.empty() && !address.base.starts_with('.') &&
        kernel_symbol_address("_text"))
        fail(fmt::format("'{}' of module {} is not in /proc/kallsyms, which alone has its address",
                         address.base, target.name),
             "leave it out, or build the kernel with CONFIG_KALLSYMS_ALL");
    if (!found)
        fail("the kernel hides an address that this probe needs",
             "run it as root, after 'sysctl kernel.kptr_restrict=1'");
    return *found;
}

} // namespace probec
