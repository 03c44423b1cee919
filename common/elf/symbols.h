#pragma once

#include "common/elf/elf_file.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace probec {

struct Symbol {
    enum class Kind : u8 { Function, IndirectFunction, Data, Marker, Undefined };
    const char* name = "";
    u64 address = 0;
    u64 size = 0;
    Kind kind = Kind::Function;
    bool is_global = false;

    [[nodiscard]] bool is_function() const { return kind <= Kind::IndirectFunction; }
};

// What the compiler's suffix says about a function's symbol.
struct SymbolName {
    std::string_view function; // without suffixes
    bool is_piece = false;     // .part or .cold: reaching it is not a call
    bool is_clone = false;     // .isra, .constprop and the like: it has its own calling convention
};
SymbolName parse_symbol_name(std::string_view symbol);
// Returns `name` unchanged unless it is a mangled C++ name.
std::string demangle(const char* name);

// Faster than strncmp for scanning a symbol table, where an early character nearly always differs.
inline bool begins_with(const char* name, std::string_view prefix) {
    return std::ranges::all_of(prefix, [&](char c) { return c != '\0' && *name++ == c; });
}

// As Symbols::marker(), without reading the file's other symbols.
std::optional<u64> find_marker(ElfFile& file, std::string_view name);

// An ELF symbol table. Most runs make only a few lookups, so the first ones scan linearly, and an
// index is built only if more follow.
class Symbols {
public:
    Symbols() = default;
    explicit Symbols(ElfFile& file);
    explicit Symbols(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {}

    [[nodiscard]] const std::vector<Symbol>& all() const { return symbols_; }
    // Includes undefined symbols.
    std::vector<const Symbol*> named(std::string_view name);
    // Those whose name is the same as `name` up to the first '.' or '@', such as its clones.
    std::vector<const Symbol*> sharing_stem(std::string_view name);
    // The address of a global STT_NOTYPE symbol, such as the linker's _text.
    std::optional<u64> marker(std::string_view name);
    // The function that contains `address`, with its aliases; global symbols come first.
    std::vector<const Symbol*> functions_at(u64 address);
    // The markers and undefined symbols at exactly `address`.
    std::vector<const Symbol*> labels_at(u64 address);

private:
    using Placed = std::pair<u64, const Symbol*>;

    std::vector<Symbol> symbols_;
    std::multimap<u64, const Symbol*> labels_;
    // A hash table by stem, of indexes plus 1. It is chained, since thousands share some stems.
    std::vector<u32> chains_;
    std::vector<u32> next_in_chain_;
    std::map<std::string_view, u64> markers_;
    std::vector<Placed> by_address_;
    std::optional<u64> last_address_;
    std::vector<const Symbol*> last_holders_;
    size_t address_scans_ = 0;
    size_t name_scans_ = 0;
};

} // namespace probec
