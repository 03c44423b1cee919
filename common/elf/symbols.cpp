#include "common/elf/symbols.h"

#include "common/base/reader.h"
#include "common/base/text.h"

#include <cxxabi.h>

#include <bit>
#include <utility>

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

bool ends_stem(char c) {
    return c == '\0' || c == '.' || c == '@';
}

std::string_view stem_of(const char* name) {
    size_t size = 0;
    while (!ends_stem(name[size]))
        size++;
    return {name, size};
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
    std::string text = plain ? plain.get() : name;
    // Rust's older mangling ends a path with "::h" and 16 hex digits.
    constexpr size_t hash_size = 19;
    if (text.size() > hash_size && text.compare(text.size() - hash_size, 3, "::h") == 0 &&
        parse_number(text.substr(text.size() - 16), 16))
        text.resize(text.size() - hash_size);
    return text;
}

std::optional<u64> find_marker(ElfFile& file, std::string_view name) {
    const Section* table = file.section(".symtab");
    if (table == nullptr || table->link >= file.sections().size())
        return std::nullopt;
    Reader names(file.contents(file.sections()[table->link]), "a symbol table");
    Reader reader(file.contents(*table), "a symbol table");
    // sh_info is the index of the first global symbol.
    for (reader.seek(std::min<u64>(table->info * sizeof(Elf64_Sym), reader.left()));
         !reader.done();)
        if (const auto raw = reader.read<Elf64_Sym>(); ELF64_ST_TYPE(raw.st_info) == STT_NOTYPE &&
                                                       raw.st_shndx != SHN_UNDEF &&
                                                       names.seek(raw.st_name).c_string() == name)
            return raw.st_value;
    return std::nullopt;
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
    std::vector<const Symbol*> found = sharing_stem(name);
    std::erase_if(found, [&](const Symbol* symbol) { return symbol->name != name; });
    return found;
}

std::vector<const Symbol*> Symbols::sharing_stem(std::string_view name) {
    const std::string_view stem(name.begin(), std::ranges::find_if(name, ends_stem));
    const auto has_stem = [&](const Symbol& symbol) {
        return begins_with(symbol.name, stem) && ends_stem(symbol.name[stem.size()]);
    };
    std::vector<const Symbol*> found;
    if (++name_scans_ <= scans_before_index / 2) {
        for (const Symbol& symbol : symbols_)
            if (has_stem(symbol))
                found.push_back(&symbol);
        return found;
    }
    const auto chain_of = [&](std::string_view text) -> u32& {
        return chains_[std::hash<std::string_view>()(text) & (chains_.size() - 1)];
    };
    if (chains_.empty()) {
        chains_.resize(std::bit_ceil(symbols_.size() + 1));
        next_in_chain_.resize(symbols_.size());
        for (auto i = static_cast<u32>(symbols_.size()); i > 0; i--)
            next_in_chain_[i - 1] = std::exchange(chain_of(stem_of(symbols_[i - 1].name)), i);
    }
    for (u32 i = chain_of(stem); i != 0; i = next_in_chain_[i - 1])
        if (has_stem(symbols_[i - 1]))
            found.push_back(&symbols_[i - 1]);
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
                    by_address_.emplace_back(symbol.address, &symbol);
            std::ranges::sort(by_address_, {}, &Placed::first);
        }
        const auto after = std::ranges::upper_bound(by_address_, address, {}, &Placed::first);
        for (auto it = after; it != by_address_.begin() && it[-1].first == after[-1].first;)
            if (holds(*(--it)->second, address))
                found.push_back(it->second);
    }
    std::ranges::sort(found, {}, [](const Symbol* symbol) {
        return std::tuple(~symbol->address, !symbol->is_global, symbol);
    });
    last_address_ = address;
    return last_holders_ = found;
}

} // namespace probec
