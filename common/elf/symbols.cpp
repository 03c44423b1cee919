#include "common/elf/symbols.h"

#include "common/base/reader.h"
#include "common/base/text.h"

#include <cxxabi.h>

namespace probec {
namespace {

constexpr size_t scans_before_index = 12;

std::optional<Symbol::Kind> kind_of(const Elf64_Sym& symbol, const char* name) {
    if (symbol.st_shndx == SHN_UNDEF)
        return Symbol::Kind::Undefined;
    switch (ELF64_ST_TYPE(symbol.st_info)) {
    case STT_FUNC: return Symbol::Kind::Function;
    case STT_GNU_IFUNC: return Symbol::Kind::IndirectFunction;
    case STT_OBJECT: return Symbol::Kind::Data;
    case STT_NOTYPE: return name[0] == '$' ? std::nullopt : std::optional(Symbol::Kind::Marker);
    default: return std::nullopt;
    }
}

bool holds(const Symbol& symbol, u64 address) {
    return address - symbol.address < std::max<u64>(symbol.size, 1);
}

} // namespace

SymbolName parse_symbol_name(std::string_view symbol) {
    const auto parts = split(symbol.substr(0, symbol.find('@')), '.');
    SymbolName name{parts[0]};
    for (const std::string_view part : std::span(parts).subspan(1)) {
        if (part == "part" || part == "cold")
            name.is_piece = true;
        else if (part != "llvm" && part != "lto_priv" && part != "localalias" &&
                 !parse_number(part, 10))
            name.is_clone = true;
    }
    return name;
}

std::string demangle(const char* name) {
    if (!std::string_view(name).starts_with("_Z"))
        return name;
    const Handle<char, free> plain(abi::__cxa_demangle(name, nullptr, nullptr, nullptr));
    return plain ? plain.get() : name;
}

Symbols::Symbols(ElfFile& file) {
    const Section* table = file.section(file.has_contents(".symtab") ? ".symtab" : ".dynsym");
    if (table == nullptr || table->link >= file.sections().size())
        return;
    const std::string_view names = text_of(file.contents(file.sections()[table->link]));
    Reader reader(file.contents(*table), "a symbol table");
    if (!reader.done() && !names.ends_with('\0'))
        reader.damaged();
    symbols_.reserve(reader.left() / sizeof(Elf64_Sym));
    for (size_t index = 0; !reader.done(); index++) {
        const auto raw = reader.read<Elf64_Sym>();
        if (raw.st_name == 0 || raw.st_name >= names.size())
            continue;
        const char* name = &names[raw.st_name];
        if (const auto kind = kind_of(raw, name))
            symbols_.push_back({name, file.address_of(raw, index), raw.st_size, *kind,
                                ELF64_ST_BIND(raw.st_info) != STB_LOCAL});
    }
}

std::vector<const Symbol*> Symbols::named(std::string_view name) {
    std::vector<const Symbol*> found;
    if (++name_scans_ <= scans_before_index * 4) {
        for (const Symbol& symbol : symbols_)
            if (begins_with(symbol.name, name) && symbol.name[name.size()] == '\0')
                found.push_back(&symbol);
        return found;
    }
    if (by_name_.empty())
        for (const Symbol& symbol : symbols_)
            by_name_.emplace(symbol.name, &symbol);
    for (auto [entry, end] = by_name_.equal_range(name); entry != end; ++entry)
        found.push_back(entry->second);
    std::ranges::sort(found);
    return found;
}

std::optional<u64> Symbols::marker(std::string_view name) {
    if (markers_.empty())
        for (const Symbol& symbol : symbols_)
            if (symbol.kind == Symbol::Kind::Marker && symbol.is_global)
                markers_.emplace(symbol.name, symbol.address);
    const auto found = markers_.find(name);
    return found == markers_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<const Symbol*> Symbols::labels_at(u64 address) {
    if (labels_.empty())
        for (const Symbol& symbol : symbols_)
            if (symbol.kind >= Symbol::Kind::Marker && symbol.is_global)
                labels_.emplace(symbol.address, &symbol);
    std::vector<const Symbol*> found;
    for (auto [label, end] = labels_.equal_range(address); label != end; ++label)
        found.push_back(label->second);
    return found;
}

std::vector<const Symbol*> Symbols::functions_at(u64 address) {
    if (last_address_ == address)
        return last_holders_;
    std::vector<const Symbol*> found;
    if (++address_scans_ <= scans_before_index) {
        for (const Symbol& symbol : symbols_)
            if (holds(symbol, address) && symbol.is_function())
                found.push_back(&symbol);
    } else {
        if (by_address_.empty()) {
            for (const Symbol& symbol : symbols_)
                if (symbol.is_function())
                    by_address_.push_back(&symbol);
            std::ranges::sort(by_address_, {}, &Symbol::address);
        }
        const auto after = std::ranges::upper_bound(by_address_, address, {}, &Symbol::address);
        for (auto it = after; it != by_address_.begin() && it[-1]->address == after[-1]->address;)
            if (holds(**--it, address))
                found.push_back(*it);
    }
    std::ranges::sort(found, {}, [](const Symbol* symbol) {
        return std::tuple(~symbol->address, !symbol->is_global, symbol);
    });
    last_address_ = address;
    return last_holders_ = found;
}

} // namespace probec
