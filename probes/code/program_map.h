// What a file says about its code without any debug info.
#pragma once

#include "common/arch/arch.h"
#include "common/base/lazy.h"
#include "common/elf/symbols.h"
#include "common/model/reason.h"

namespace probec {

class ProgramMap {
public:
    ProgramMap(ElfFile& file, const Arch& arch, Symbols& symbols)
        : file_(file), arch_(arch), symbols_(symbols) {}

    // The range of the function or .cold part at `address`, from its symbol or else its FDE.
    [[nodiscard]] std::optional<Range> extent_of(u64 address) const;

    // Where direct calls of the function at `entry` return to. Nothing if it may be reached in any
    // other way: by a jump, through a pointer or from another file.
    [[nodiscard]] std::optional<std::vector<u64>> return_addresses_of(u64 entry) const;
    // Whether a call or a jump in this file may have `entry` as its target.
    [[nodiscard]] bool may_be_called_directly(u64 entry) const;
    // Whether code elsewhere may jump to anywhere in `body` but its start.
    [[nodiscard]] bool is_entered_midway(Range body) const;

    [[nodiscard]] bool is_in_linkage_table(u64 address) const;
    // The name of the function that a jump through the PLT or GOT goes to. Empty for one of the
    // file's own IFUNCs, and nullopt for any other jump.
    [[nodiscard]] std::optional<std::string_view> import_of(const Instruction& jump) const;
    // The PLT's entries for abort(), exit() and the others of the C library that never return.
    [[nodiscard]] std::vector<u64> noreturn_stubs() const;

    [[nodiscard]] bool is_go() const { return file_.section(".gopclntab") != nullptr; }
    [[nodiscard]] bool uses_longjmp() const;
    // Why a uretprobe is unsafe in this file, if it is: the process may unwind or switch stacks.
    [[nodiscard]] const Reason& stack_hazard() const { return *stack_hazard_; }

private:
    struct Reference {
        u64 target = 0;
        u64 from = 0; // the address just past the displacement
    };

    [[nodiscard]] std::vector<Range> read_unwind_index() const;
    [[nodiscard]] std::vector<Reference> find_references() const;
    [[nodiscard]] std::optional<Instruction> instruction_over(u64 address) const;
    [[nodiscard]] bool has_short_jump_to(u64 entry, Range body) const;
    [[nodiscard]] bool is_address_taken(u64 address) const;
    [[nodiscard]] bool is_address_made(u64 address) const;
    [[nodiscard]] u64 slot_of(const Instruction& jump) const;
    [[nodiscard]] std::string_view name_of_import(const Elf64_Rela& relocation) const;
    [[nodiscard]] Reason find_stack_hazard() const;

    ElfFile& file_;
    const Arch& arch_;
    Symbols& symbols_;
    Lazy<std::vector<Range>> unwind_index_{[this] { return read_unwind_index(); }};
    Lazy<std::vector<Reference>> references_{[this] { return find_references(); }};
    Lazy<Reason> stack_hazard_{[this] { return find_stack_hazard(); }};
};

} // namespace probec
