#pragma once

#include "common/elf/symbols.h"
#include "common/kernel/facts.h"
#include "probes/code/kernel_tables.h"
#include "probes/code/program_map.h"
#include "probes/dwarf/debug_info.h"
#include "probes/dwarf/name_search.h"
#include "probes/locations/storage.h"
#include "probes/types/btf_types.h"
#include "probes/types/dwarf_types.h"

namespace probec {

class Sources;

// One kernel, module or program: its code, symbols and debug info, as far as they exist.
class Image {
public:
    struct Files {
        std::unique_ptr<ElfFile> code;
        std::unique_ptr<ElfFile> debug; // null where `code` has it all, or there is none
    };

    // `kernel` is a module's kernel.
    Image(Target::Kind kind, std::string name, Files files, Image* kernel = nullptr);
    // The running kernel or a loaded module, known only from /proc/kallsyms and BTF.
    Image(const std::string& module, Image* kernel);
    Image(const Image&) = delete;
    Image& operator=(const Image&) = delete;
    ~Image() = default;

    [[nodiscard]] std::shared_ptr<const Target> target() const { return target_; }
    [[nodiscard]] const Arch& arch() const { return *target_->arch; }
    [[nodiscard]] bool is_program() const { return target_->kind == Target::Kind::Program; }
    [[nodiscard]] Space space() const { return is_program() ? Space::User : Space::Kernel; }
    // "the kernel", "module xfs" or a program's path in quotes.
    [[nodiscard]] std::string title() const;

    // These four may be null.
    [[nodiscard]] ElfFile* code() const { return files_.code.get(); }
    [[nodiscard]] DebugInfo* dwarf() const { return dwarf_.get(); }
    [[nodiscard]] BtfTypes* btf() const { return btf_->get(); }
    [[nodiscard]] Image* kernel() const { return kernel_; }

    [[nodiscard]] Symbols& symbols() const { return *symbols_; }
    [[nodiscard]] const KernelTables& tables() const { return *tables_; }
    // Facts about this kernel or, for a module, about its kernel.
    [[nodiscard]] const KernelFacts& facts() const {
        return kernel_ != nullptr ? kernel_->facts() : *facts_;
    }
    // Only with code().
    [[nodiscard]] const ProgramMap& program_map() const { return **program_map_; }
    // Why no probe can be put at `address`, if that is known.
    [[nodiscard]] Reason refusal(u64 address) const;
    // Only for a kernel or a module.
    [[nodiscard]] bool is_built_by_clang() const;
    DwarfTypes& types() { return types_; }
    // The unit whose code holds `address`.
    [[nodiscard]] std::optional<Die> unit_holding(u64 address) const;
    // The CFI for `address`, from .debug_frame or else .eh_frame. Null if there is none.
    Handle<Dwarf_Frame, free> frame_rules(u64 address);

    [[nodiscard]] bool holds_code(u64 address) const;
    // Where a probe on `address` attaches. For a uprobe that is an offset in the file.
    [[nodiscard]] RelativeAddress attach_point(u64 address) const;
    // `address` as users see it: in a module, counted from its section.
    [[nodiscard]] u64 shown_address(u64 address) const;

    // A program's load address varies (ASLR), so run-time addresses are computed from the probe's
    // program counter and the link-time `address` that it corresponds to.
    struct KnownPc {
        Expr program_counter;
        u64 address = 0;
    };
    // Both throw ValueUnavailable for an address that is gone at run time, such as init data.
    [[nodiscard]] Expr run_time_address(u64 address, const KnownPc& from) const;
    // For a per-CPU variable, this CPU's copy.
    [[nodiscard]] Storage variable_at(u64 address, const KnownPc& from) const;

    // Caches searches of all units for a type: nullopt if undefined, null if definitions differ.
    std::map<std::string, std::optional<const Type*>> definitions;
    // A cache of the unit that best describes a global, by its name and the file asked for.
    std::map<std::pair<std::string, std::string>, std::optional<Die>> homes_of_globals;
    std::map<std::string, std::vector<NamingUnit>> units_by_file; // of the FILE:LINE points so far
    Sources* sources = nullptr;                                   // set once the image is searched

private:
    [[nodiscard]] ElfFile& described() const { return files_.debug ? *files_.debug : *files_.code; }
    [[nodiscard]] std::string read_banner() const;
    [[nodiscard]] KernelFacts find_facts() const;
    [[nodiscard]] bool is_per_cpu(u64 address) const;
    [[nodiscard]] RelativeAddress module_address(u64 address) const;
    [[nodiscard]] std::map<u64, u64> find_got_slots() const;
    [[nodiscard]] std::map<u64, std::pair<u64, Die>> find_unit_ranges() const;
    Symbols read_file_symbols();
    Symbols read_kernel_symbols(const std::string& module);

    Files files_;
    Image* kernel_;
    std::shared_ptr<Target> target_;
    std::unique_ptr<DebugInfo> dwarf_;
    DwarfTypes types_;
    std::unique_ptr<ElfFile> mini_debug_info_;
    std::deque<std::string> symbol_names_;
    bool addresses_hidden_ = false;
    Lazy<Symbols> symbols_;
    Lazy<std::unique_ptr<BtfTypes>> btf_;
    Lazy<KernelTables> tables_;
    Lazy<std::unique_ptr<ProgramMap>> program_map_{
        [this] { return std::make_unique<ProgramMap>(*code(), arch(), symbols()); }};
    Lazy<KernelFacts> facts_{[this] { return find_facts(); }};
    Lazy<std::string> banner_{[this] { return read_banner(); }};
    Lazy<Handle<Dwarf_CFI, dwarf_cfi_end>> exception_frames_;
    Lazy<std::map<u64, u64>> got_slots_{[this] { return find_got_slots(); }};
    Lazy<std::map<u64, std::pair<u64, Die>>> unit_ranges_{[this] { return find_unit_ranges(); }};
};

} // namespace probec
