// The Resolver's queries about vmlinux as a whole.

#include "common/base/reader.h"
#include "probes/dwarf/name_search.h"
#include "probes/locations/scopes.h"
#include "probes/sites/catalog.h"

namespace probec {

std::string Resolver::kernel_release() {
    return catalog_->release();
}

bool Resolver::kernel_has(Feature feature) {
    return (options_.traced || options_.kernel.empty() ? running_kernel()
                                                       : catalog_->kernel().facts())
        .has(feature);
}

bool Resolver::is_running_kernel() {
    return catalog_->is_for_running_kernel();
}

SharedBtf Resolver::kernel_btf() {
    if (!kernel_btf_)
        kernel_btf_ = is_running_kernel()
                          ? running_kernel_btf()
                          : SharedBtf(btf_from(catalog_->kernel().code()->contents(".BTF")));
    return *kernel_btf_;
}

std::string Resolver::kernel_debug_file() {
    const DebugInfo* debug = catalog_->kernel().dwarf();
    return debug != nullptr ? debug->file().path() : "";
}

std::optional<u64> Resolver::kernel_member_offset(const char* structure, const char* member) {
    Image& kernel = catalog_->kernel();
    for (const NamingUnit& unit : kernel.dwarf() != nullptr ? units_naming(*kernel.dwarf(), member)
                                                            : std::vector<NamingUnit>{})
        for (const Die die : Children(unit.root))
            if (tag_of(die) == DW_TAG_structure_type && name_of(die) == std::string_view(structure))
                if (const auto found = find_members(*kernel.types().type(die), member);
                    found.size() == 1)
                    return found[0].member.bit_offset / 8;
    return std::nullopt;
}

const Type* Resolver::kernel_type(const std::string& name) try {
    return FileScope(catalog_->kernel(), nullptr).type_named(name);
} catch (const ValueUnavailable&) {
    return nullptr;
}

std::optional<u64> Resolver::kernel_build_id_address() {
    ElfFile* image = catalog_->kernel().code();
    const std::string& id = catalog_->kernel().target()->build_id;
    if (image == nullptr || id.empty())
        return std::nullopt;
    for (const Section& section : image->sections())
        if (const size_t at = section.type == SHT_NOTE && section.is_loaded()
                                  ? hex_of(image->contents(section)).find(id)
                                  : std::string::npos;
            at != std::string::npos)
            return section.address + (at / 2);
    return std::nullopt;
}

RelativeAddress Resolver::kernel_relative_address(u64 address) {
    Image& image = catalog_->kernel();
    for (const Symbol* holder : image.symbols().functions_at(address))
        if (image.symbols().named(holder->name).size() == 1)
            return {holder->name, address - holder->address};
    return {"_stext", address - image.symbols().marker("_stext").value_or(0)};
}

const std::vector<Enumerator>& Resolver::flag_names(const std::string& table) {
    return catalog_->names().table(table);
}

} // namespace probec
