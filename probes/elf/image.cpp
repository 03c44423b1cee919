#include "probes/elf/image.h"

#include "common/base/error.h"
#include "common/base/reader.h"
#include "common/elf/decompress.h"
#include "common/kernel/running.h"
#include "common/kernel/version.h"
#include "probes/elf/debug_files.h"
#include "probes/locations/scope.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr std::string_view per_cpu_section = ".data..percpu";

std::unique_ptr<BtfTypes> types_from(SharedBtf raw) {
    return raw ? std::make_unique<BtfTypes>(std::move(raw)) : nullptr;
}

// A module's imports, such as the return thunk, get made-up addresses from their indexes in its
// symbol table. eu-strip renumbers those, so they cannot be taken from the debug file.
Symbols symbols_of(ElfFile& code, ElfFile& debug) {
    if (!debug.has_contents(".symtab"))
        return Symbols(code);
    if (&code == &debug || !code.is_relocatable())
        return Symbols(debug);
    std::vector<Symbol> all;
    for (ElfFile* file : {&debug, &code})
        for (const Symbols own(*file); const Symbol& symbol : own.all())
            if ((symbol.kind == Symbol::Kind::Undefined) == (file == &code))
                all.push_back(symbol);
    return Symbols(std::move(all));
}

} // namespace

Image::Image(Target::Kind kind, std::string name, Files files, Image* kernel)
    : files_(std::move(files)), kernel_(kernel),
      target_(std::make_shared<Target>(
          Target{kind, std::move(name), code()->build_id(), find_arch(code()->machine())})) {
    if (target_->arch == nullptr)
        fail(fmt::format("'{}' is for another processor", code()->path()), supported_files_hint());
    symbols_ = Lazy<Symbols>([this] { return read_file_symbols(); });
    if (described().has_contents(".debug_info")) {
        dwarf_ = std::make_unique<DebugInfo>(described());
        if (const auto wanted = dwarf_->supplement_wanted())
            dwarf_->set_supplement(find_supplement(described(), wanted->first, wanted->second));
    }
    exception_frames_ = decltype(exception_frames_)([this] {
        code()->contents(".eh_frame"); // applies its relocations before libdw reads it
        return Handle<Dwarf_CFI, dwarf_cfi_end>(dwarf_getcfi_elf(code()->handle()));
    });
    tables_ = Lazy<KernelTables>([this] {
        return is_program() ? KernelTables({.noreturn_functions = program_map().noreturn_stubs()})
                            : KernelTables(*code(), symbols(), facts());
    });
    if (kind != Target::Kind::Kernel)
        return;
    btf_ = decltype(btf_)([this] { return types_from(btf_from(code()->contents(".BTF"))); });
    const auto text =
        find_marker(described().has_contents(".symtab") ? described() : *code(), "_text");
    if (!text)
        fail(fmt::format("'{}' is not a kernel with symbols", code()->path()),
             "give -k an unstripped vmlinux; a program goes after -x and a module after -m");
    target_->text_address = *text;
}

Image::Image(const std::string& module, Image* kernel)
    : kernel_(kernel),
      target_(std::make_shared<Target>(
          Target{module.empty() ? Target::Kind::Kernel : Target::Kind::Module, module,
                 module.empty() ? kernel_build_id() : module_build_id(module), &host_arch()})),
      btf_([this, module] {
          if (module.empty())
              return types_from(running_kernel_btf());
          return kernel_->btf() != nullptr
                     ? types_from(running_module_btf(module, kernel_->btf()->raw()))
                     : nullptr;
      }) {
    *symbols_ = read_kernel_symbols(module);
    target_->text_address = module.empty() ? symbols().marker("_text").value_or(0)
                                           : module_section_address(module, ".text").value_or(0);
}

// MiniDebugInfo is a compressed ELF file with the function symbols that .dynsym lacks.
Symbols Image::read_file_symbols() {
    Symbols own = symbols_of(*code(), described());
    if (described().has_contents(".symtab") || !code()->has_contents(".gnu_debugdata"))
        return own;
    const std::string name = code()->path() + "(.gnu_debugdata)";
    mini_debug_info_ = std::make_unique<ElfFile>(
        name, decompress(code()->contents(".gnu_debugdata"), Compression::Xz, 0, name));
    std::vector<Symbol> all = Symbols(*mini_debug_info_).all();
    all.insert(all.end(), own.all().begin(), own.all().end());
    return Symbols(std::move(all));
}

Symbols Image::read_kernel_symbols(const std::string& module) {
    constexpr u64 made_up_spacing = 0x10000;
    std::vector<Symbol> found;
    for_each_kernel_symbol([&](const KernelSymbol& symbol) {
        if (symbol.module != module)
            return true;
        const bool is_code = std::string_view("tTwW").find(symbol.type) != std::string_view::npos;
        const bool is_marker = symbol.name == "_text" || symbol.name == "_stext" ||
                               symbol.name == "__per_cpu_start" || symbol.name == "__per_cpu_end";
        addresses_hidden_ |= is_code && symbol.address == 0;
        found.push_back({symbol_names_.emplace_back(symbol.name).c_str(), symbol.address, 0,
                         is_code ? Symbol::Kind::Function : Symbol::Kind::Data,
                         symbol.type <= 'Z'});
        if (is_marker)
            found.back().kind = Symbol::Kind::Marker;
        return true;
    });
    for (size_t i = 0; addresses_hidden_ && i < found.size(); i++)
        found[i].address = (i + 1) * made_up_spacing;
    // kallsyms has no sizes, so a symbol ends where the next begins.
    std::ranges::stable_sort(found, {}, &Symbol::address);
    for (size_t i = found.size(); i-- > 1;)
        found[i - 1].size = found[i].address == found[i - 1].address
                                ? found[i].size
                                : found[i].address - found[i - 1].address;
    return Symbols(std::move(found));
}

std::string Image::title() const {
    if (target_->kind == Target::Kind::Kernel)
        return "the kernel";
    return is_program() ? fmt::format("'{}'", target_->name) : "module " + target_->name;
}

std::map<u64, std::pair<u64, Die>> Image::find_unit_ranges() const {
    std::map<u64, std::pair<u64, Die>> by_begin;
    if (dwarf_)
        for (const u64 offset : dwarf_->unit_offsets())
            if (const auto unit = dwarf_->unit_at(offset))
                for (const Range& range : dwarf_->code_of_unit_at(offset))
                    by_begin.try_emplace(range.begin, range.end, *unit);
    return by_begin;
}

std::optional<Die> Image::unit_holding(u64 address) const {
    auto after = unit_ranges_->upper_bound(address);
    if (after == unit_ranges_->begin() || address >= (--after)->second.first)
        return std::nullopt;
    return after->second.second;
}

Handle<Dwarf_Frame, free> Image::frame_rules(u64 address) {
    Dwarf_Frame* rules = nullptr;
    if ((!dwarf_ || dwarf_cfi_addrframe(dwarf_getcfi(dwarf_->handle()), address, &rules) != 0) &&
        dwarf_cfi_addrframe(exception_frames_->get(), address, &rules) != 0)
        return nullptr;
    return Handle<Dwarf_Frame, free>(rules);
}

bool Image::holds_code(u64 address) const {
    if (code() == nullptr)
        return !symbols().functions_at(address).empty();
    const Section* section = code()->section_at(address);
    return section != nullptr && section->is_code();
}

RelativeAddress Image::attach_point(u64 address) const {
    if (addresses_hidden_) {
        const Symbol& symbol = *symbols().functions_at(address).at(0);
        return {symbol.name, address - symbol.address};
    }
    if (target_->kind == Target::Kind::Kernel)
        return {"", address};
    if (code() == nullptr)
        return {".text", address - target_->text_address};
    const Section& section = *code()->section_at(address);
    return is_program() ? RelativeAddress{"", address - section.address + section.file_offset}
                        : RelativeAddress{std::string(section.name), address - section.address};
}

u64 Image::shown_address(u64 address) const {
    return is_program() ? address : attach_point(address).offset;
}

Reason Image::refusal(u64 address) const {
    if (!is_program())
        return tables().refusal(address);
    const Section* section = code()->section_at(address);
    if (section != nullptr && section->type == SHT_NOBITS)
        return Reason::DebugFileOnly;
    const Bytes bytes = code()->bytes_at(address);
    if (const auto instruction = arch().code.decode(bytes, address))
        if (const Effects effects = arch().code.effects(bytes, address);
            effects.is_locked || effects.is_repeated)
            return Reason(effects.is_locked ? Reason::LockPrefix : Reason::RepeatPrefix,
                          std::to_string(instruction->size));
    if (const auto holders = symbols().functions_at(address);
        !can_step(*code(), holders.empty() ? address : holders[0]->address, address))
        return Reason::UnsupportedInstruction;
    return {};
}

std::string Image::read_banner() const {
    return code() != nullptr ? banner_of(*code()) : try_read_file("/proc/version").value_or("");
}

KernelFacts Image::find_facts() const {
    if (code() == nullptr)
        return running_kernel();
    return KernelFacts(
        {[this](std::string_view name) { return btf_has_name(code()->contents(".BTF"), name); },
         [this](std::string_view name) { return std::optional(!symbols().named(name).empty()); },
         [this] {
             const auto own = try_read_file(directory_of(code()->path()) + "/.config");
             return own ? own : try_read_file("/boot/config-" + release_of(*banner_));
         }});
}

bool Image::is_built_by_clang() const {
    return kernel_ != nullptr ? kernel_->is_built_by_clang()
                              : banner_->find("clang version") != std::string::npos;
}

bool Image::is_per_cpu(u64 address) const {
    if (code() != nullptr) {
        const Section* section = code()->section(per_cpu_section);
        return !is_program() && section != nullptr && section->range().contains(address);
    }
    // The modules' per-CPU variables are given addresses just past the kernel's own.
    constexpr u64 room_for_modules = 1 << 20;
    Symbols& proper = (kernel_ != nullptr ? *kernel_ : *this).symbols();
    const auto start = proper.marker("__per_cpu_start");
    const auto end = proper.marker("__per_cpu_end");
    return start && end &&
           Range{*start, *end + (kernel_ != nullptr ? room_for_modules : 0)}.contains(address);
}

// A module's address as an offset from a section. /sys/module/NAME/sections omits the per-CPU
// section, so an address there is an offset from a symbol.
RelativeAddress Image::module_address(u64 address) const {
    if (code() == nullptr)
        return {".text", address - target_->text_address};
    const Section* section = code()->section_at(address);
    if (section == nullptr)
        section = code()->section_at(address - 1); // a pointer to the end of an array
    if (section != nullptr && section->name.starts_with(".init"))
        throw ValueUnavailable(Reason::ModuleInitData);
    if (section != nullptr && section->name != per_cpu_section)
        return {std::string(section->name), address - section->address};
    for (const Symbol& symbol : symbols().all())
        if (section != nullptr && symbol.kind == Symbol::Kind::Data &&
            address - symbol.address < symbol.size)
            return {symbol.name, address - symbol.address};
    throw ValueUnavailable(Reason::OutsideModule);
}

Expr Image::run_time_address(u64 address, const KnownPc& from) const {
    if (addresses_hidden_)
        throw ValueUnavailable(Reason::AddressHidden);
    if (is_program()) {
        if (code()->section_at(address) == nullptr && code()->section_at(address - 1) == nullptr)
            throw ValueUnavailable(Reason::OptimisedOut); // the linker dropped it
        return expr::plus(from.program_counter, address - from.address);
    }
    if (target_->kind == Target::Kind::Module)
        return expr::address(module_address(address));
    // Before Linux 6.15, x86-64 per-CPU addresses are zero-based, and KASLR does not move them.
    if (address < target_->text_address)
        return expr::constant(address);
    const Section* section = code() != nullptr ? code()->section_at(address) : nullptr;
    if (section != nullptr && section->name == ".init.data")
        throw ValueUnavailable(Reason::KernelInitData);
    return expr::address({"", address});
}

// Maps a library's variables to their GOT slots. A copy relocation can move a variable into the
// main program, and then only the GOT has the address that the library uses.
std::map<u64, u64> Image::find_got_slots() const {
    std::map<u64, u64> slots;
    Reader symbols(code()->contents(".dynsym"), ".dynsym");
    for (Reader entries(code()->contents(".rela.dyn"), ".rela.dyn"); !entries.done();) {
        const auto entry = entries.read<Elf64_Rela>();
        const u64 type = ELF64_R_TYPE(entry.r_info);
        if (type != arch().got_relocation)
            continue;
        const auto symbol =
            symbols.seek(ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym)).read<Elf64_Sym>();
        if (symbol.st_shndx != SHN_UNDEF)
            slots[symbol.st_value] = entry.r_offset;
    }
    return slots;
}

Storage Image::variable_at(u64 address, const KnownPc& from) const {
    Expr where = run_time_address(address, from);
    if (is_program() && got_slots_->contains(address))
        where = expr::load(run_time_address(got_slots_->at(address), from), 8, Space::User);
    if (is_per_cpu(address)) {
        const Image& proper = kernel_ != nullptr ? *kernel_ : *this;
        const auto table = proper.symbols().named("__per_cpu_offset");
        if (table.empty())
            throw ValueUnavailable(Reason::NoPerCpuOffsets);
        const Expr slot = expr::binary(Op::Add, proper.run_time_address(table[0]->address, from),
                                       expr::binary(Op::ShiftLeft, expr::cpu(), 3));
        where = expr::binary(Op::Add, expr::load(slot, 8, Space::Kernel), where);
    }
    return memory_storage(where, space());
}

} // namespace probec
