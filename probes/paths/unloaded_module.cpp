#include "probes/paths/unloaded_module.h"

#include <gelf.h>
#include <unistd.h>

namespace probec {

UnloadedModule::UnloadedModule(Image& image) : image_(image) {
    std::map<bool, u64> sizes;
    for (const Section& section : image.code()->sections()) {
        GElf_Shdr header;
        if (!section.is_code() || !section.is_loaded() ||
            gelf_getshdr(elf_getscn(image.code()->handle(), section.index), &header) == nullptr)
            continue;
        const bool is_init = section.name.starts_with(".init");
        const u64 offset = round_up(sizes[is_init], std::max<u64>(header.sh_addralign, 1));
        sections_.push_back({&section, is_init, offset});
        sizes[is_init] = offset + section.size;
    }
}

void UnloadedModule::learn(u64 entry) {
    const auto page = static_cast<u64>(getpagesize());
    std::vector<std::pair<bool, u64>> fitting;
    for (const Placed& placed : link(entry).image == nullptr ? sections_ : std::vector<Placed>{})
        for (u64 at = (entry - placed.offset) % page; at < placed.section->size; at += page)
            if (!starts_.contains(placed.is_init) &&
                image_.tables().is_traced_at(placed.section->address + at))
                fitting.emplace_back(placed.is_init, entry - placed.offset - at);
    if (fitting.size() == 1)
        starts_.insert(fitting[0]);
}

void UnloadedModule::learn_init(u64 entry) {
    for (const Symbol* init : image_.symbols().named("init_module"))
        for (const Placed& placed : sections_)
            if (const auto page = static_cast<u64>(getpagesize());
                starts_.empty() && placed.section->range().contains(init->address))
                starts_[placed.is_init] =
                    (entry - placed.offset - (init->address - placed.section->address)) / page *
                    page;
}

LinkedAddress UnloadedModule::link(u64 address) const {
    for (const Placed& placed : sections_)
        if (const auto start = starts_.find(placed.is_init); start != starts_.end())
            if (const u64 at = address - start->second - placed.offset; at < placed.section->size)
                return {&image_, placed.section->address + at};
    return {};
}

} // namespace probec
