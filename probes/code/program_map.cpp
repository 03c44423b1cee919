#include "probes/code/program_map.h"

#include "common/base/reader.h"
#include "common/base/text.h"

#include <cstring>

namespace probec {
namespace {

u64 displaced(u64 base, i32 distance) {
    return base + static_cast<u64>(i64{distance});
}

std::string_view string_at(Bytes strings, u64 offset) {
    return Reader(strings, ".dynstr").seek(offset).c_string();
}

} // namespace

// .eh_frame_hdr has a sorted table of each function's start and the address of its FDE. Every
// linker writes both as 32-bit offsets from the section.
std::vector<Range> ProgramMap::read_unwind_index() const {
    constexpr u32 usual_header = 0x3b031b01;
    const Section* section = file_.section(".eh_frame_hdr");
    std::vector<Range> ranges;
    Reader table(file_.contents(".eh_frame_hdr"), ".eh_frame_hdr");
    if (table.left() < 12 || table.read<u32>() != usual_header)
        return ranges;
    for (table.seek(12); table.left() >= 8;) {
        const u64 begin = displaced(section->address, table.read<i32>());
        // An FDE has its length and CIE pointer, then the function's start and size.
        const u64 fields = displaced(section->address, table.read<i32>()) + 8;
        if (Reader description(file_.bytes_at(fields), ".eh_frame");
            description.left() >= 8 && displaced(fields, description.read<i32>()) == begin)
            ranges.push_back({begin, begin + description.read<u32>()});
    }
    return ranges;
}

std::optional<Range> ProgramMap::extent_of(u64 address) const {
    if (const auto holders = symbols_.functions_at(address);
        !holders.empty() && holders[0]->size != 0)
        return Range{holders[0]->address, holders[0]->address + holders[0]->size};
    const auto after = std::ranges::upper_bound(*unwind_index_, address, {}, &Range::begin);
    return after != unwind_index_->begin() && after[-1].contains(address) ? std::optional(after[-1])
                                                                          : std::nullopt;
}

// Where instructions have one size, the direct calls and jumps. Otherwise every four bytes of code
// that, read as a PC-relative displacement, point into the code. That scan decodes nothing, so it
// has false hits; callers decode the few that they need.
std::vector<ProgramMap::Reference> ProgramMap::find_references() const {
    Range code{~u64{0}, 0};
    for (const Section& section : file_.sections())
        if (section.is_code())
            code = {std::min(code.begin, section.address), std::max(code.end, section.range().end)};
    std::vector<Reference> found;
    for (const Section& section : file_.sections()) {
        const Bytes bytes = section.is_code() ? file_.contents(section) : Bytes{};
        for (size_t at = 0; arch_.code.has_one_size() && at + 4 <= bytes.size(); at += 4)
            if (const auto jump = arch_.code.decode(bytes.subspan(at), section.address + at);
                jump && jump->target != 0)
                found.push_back({jump->target, jump->end()});
        for (size_t at = 1; !arch_.code.has_one_size() && at + 4 <= bytes.size(); at++) {
            if (!arch_.code.may_begin_displacement(bytes, at))
                continue;
            i32 distance = 0;
            std::memcpy(&distance, &bytes[at], sizeof distance);
            if (const u64 from = section.address + at + 4; code.contains(displaced(from, distance)))
                found.push_back({displaced(from, distance), from});
        }
    }
    std::ranges::sort(found, {}, &Reference::target);
    return found;
}

std::optional<Instruction> ProgramMap::instruction_over(u64 address) const {
    const auto extent = extent_of(address);
    std::optional<Instruction> instruction;
    for (u64 at = extent ? extent->begin : ~u64{0}; at <= address; at = instruction->end())
        if (instruction = arch_.code.decode(file_.bytes_at(at), at); !instruction)
            break;
    return instruction;
}

// Whether `address` appears in data, a relocation, .dynsym or an immediate operand.
bool ProgramMap::is_address_taken(u64 address) const {
    return std::ranges::any_of(file_.sections(), [&](const Section& section) {
        const Bytes bytes = section.is_loaded() ? file_.contents(section) : Bytes{};
        const bool is_fixed = elf64_getehdr(file_.handle())->e_type == ET_EXEC;
        return (is_fixed || !section.is_code()) && !bytes.empty() &&
               memmem(bytes.data(), bytes.size(), &address, section.is_code() ? 4 : 8) != nullptr;
    });
}

// Whether an instruction may make `address`: as adr does, or by adding its offset to a page's.
bool ProgramMap::is_address_made(u64 address) const {
    constexpr u64 page = 4096;
    bool has_page = false;
    bool has_offset = address % page == 0;
    for (const Section& section : file_.sections()) {
        const Bytes bytes = section.is_code() ? file_.contents(section) : Bytes{};
        for (size_t at = 0; at + 4 <= bytes.size(); at += 4) {
            const Effects effects = arch_.code.effects(bytes.subspan(at), section.address + at);
            if (effects.makes_address && effects.refers_to == address)
                return true;
            has_page |= effects.makes_address && effects.refers_to == (address & -page);
            for (const Assignment& one : arch_.code.assignments(bytes.subspan(at), Space::User))
                has_offset |= one.value->op == Op::Add &&
                              constant_of(one.value->operands[1]) == address % page;
        }
    }
    return has_page && has_offset;
}

std::optional<std::vector<u64>> ProgramMap::return_addresses_of(u64 entry) const {
    const auto extent = extent_of(entry);
    if (!extent || is_address_taken(entry) || (arch_.code.has_one_size() && is_address_made(entry)))
        return std::nullopt;
    std::vector<u64> addresses;
    for (const Reference& reference :
         std::ranges::equal_range(*references_, entry, {}, &Reference::target)) {
        const auto call = instruction_over(reference.from - 1);
        if (!call || call->kind != Instruction::Kind::Call || call->target != entry)
            return std::nullopt;
        addresses.push_back(call->end());
    }
    return has_short_jump_to(entry, *extent) ? std::nullopt : std::optional(addresses);
}

bool ProgramMap::may_be_called_directly(u64 entry) const {
    const auto extent = extent_of(entry);
    return !extent || has_short_jump_to(entry, *extent) ||
           std::ranges::any_of(
               std::ranges::equal_range(*references_, entry, {}, &Reference::target),
               [&](const Reference& reference) {
                   const auto call = instruction_over(reference.from - 1);
                   return !call || call->target == entry;
               });
}

// Such a jump has an 8-bit displacement, so references_ lacks it.
bool ProgramMap::has_short_jump_to(u64 entry, Range body) const {
    constexpr u64 reach = 128;
    for (u64 at = entry - std::min(entry, reach); at < entry + reach; at++)
        if (const auto jump = arch_.code.decode(file_.bytes_at(at), at);
            jump && jump->size == 2 && jump->target == entry && !body.contains(at) &&
            instruction_over(at).value_or(*jump).address == at)
            return true;
    return false;
}

bool ProgramMap::is_entered_midway(Range body) const {
    const auto leads_inside = [&](u64 address) {
        const auto jump = body.contains(address) ? std::nullopt : instruction_over(address);
        return jump && jump->target > body.begin && jump->target < body.end;
    };
    for (auto reference =
             std::ranges::upper_bound(*references_, body.begin, {}, &Reference::target);
         reference != references_->end() && reference->target < body.end; ++reference)
        if (leads_inside(reference->from - 1))
            return true;
    constexpr u64 reach = 128;
    for (const Range& near :
         {Range{body.begin - reach, body.begin}, Range{body.end, body.end + reach}})
        for (u64 at = near.begin; at < near.end; at++)
            if (const auto jump = arch_.code.decode(file_.bytes_at(at), at);
                jump && body.contains(jump->target) && leads_inside(at))
                return true;
    return false;
}

bool ProgramMap::is_in_linkage_table(u64 address) const {
    const Section* section = file_.section_at(address);
    return section != nullptr && (section->name.starts_with(".plt") || section->name == ".iplt");
}

// The address of the GOT's slot that a jump goes through, or 0.
u64 ProgramMap::slot_of(const Instruction& jump) const {
    constexpr int longest_stub = 6;
    u64 at = is_in_linkage_table(jump.target) ? jump.target : jump.address;
    u64 page = 0; // arm64's stubs load the slot from an offset in a page
    for (int step = 0; step < longest_stub; step++) {
        const auto here = arch_.code.decode(file_.bytes_at(at), at);
        const Effects effects = arch_.code.effects(file_.bytes_at(at), at);
        if (page != 0)
            return page + effects.refers_to;
        if (!here || here->is_direct_jump() || !here->falls_through())
            return here && here->kind == Instruction::Kind::IndirectJump && effects.reads == 0
                       ? effects.refers_to
                       : 0;
        page = effects.makes_address ? effects.refers_to : 0;
        at = here->end();
    }
    return 0;
}

std::string_view ProgramMap::name_of_import(const Elf64_Rela& relocation) const {
    return string_at(file_.contents(".dynstr"),
                     Reader(file_.contents(".dynsym"), ".dynsym")
                         .seek(ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym))
                         .read<Elf64_Sym>()
                         .st_name);
}

std::optional<std::string_view> ProgramMap::import_of(const Instruction& jump) const {
    const u64 slot = slot_of(jump);
    if (slot == 0)
        return std::nullopt;
    for (const char* name : {".rela.plt", ".rela.dyn"})
        for (Reader entries(file_.contents(name), "the relocations"); !entries.done();) {
            const auto entry = entries.read<Elf64_Rela>();
            const u64 type = ELF64_R_TYPE(entry.r_info);
            if (entry.r_offset != slot)
                continue;
            if (type == arch_.ifunc_relocation)
                return "";
            if (type == arch_.plt_relocation || type == arch_.got_relocation)
                return name_of_import(entry);
        }
    return std::nullopt;
}

std::vector<u64> ProgramMap::noreturn_stubs() const {
    constexpr std::string_view names[] = {"__assert_fail", "__stack_chk_fail", "_exit", "abort",
                                          "exit"};
    constexpr u64 stub_alignment = 8;
    std::vector<u64> slots;
    for (Reader entries(file_.contents(".rela.plt"), "the relocations"); !entries.done();)
        if (const auto entry = entries.read<Elf64_Rela>();
            ELF64_R_TYPE(entry.r_info) == arch_.plt_relocation &&
            std::ranges::count(names, name_of_import(entry)) != 0)
            slots.push_back(entry.r_offset);
    std::vector<u64> stubs;
    for (const char* name : {".plt", ".plt.sec"})
        if (const Section* table = slots.empty() ? nullptr : file_.section(name))
            for (u64 at = table->address; at < table->address + table->size; at += stub_alignment)
                if (std::ranges::count(slots, slot_of({.target = at})) != 0)
                    stubs.push_back(at);
    return stubs;
}

bool ProgramMap::uses_longjmp() const {
    return std::ranges::any_of(symbols_.all(), [](const Symbol& symbol) {
        return std::strstr(symbol.name, "longjmp") != nullptr;
    });
}

Reason ProgramMap::find_stack_hazard() const {
    if (is_go())
        return Reason::GoStacks;
    if (file_.section(".gcc_except_table") != nullptr)
        return Reason::HandlesExceptions;
    constexpr const char* telltales[] = {
        "__cxa_throw", "_Unwind_*",  "swapcontext", "setcontext",   "*fcontext*",     "*coroutine*",
        "co_swap*",    "co_switch*", "backtrace",   "pthread_exit", "pthread_cancel", "dlopen"};
    for (const Symbol& symbol : symbols_.all())
        for (const char* pattern : telltales)
            if (const std::string name(parse_symbol_name(symbol.name).function);
                glob_matches(pattern, name.c_str()))
                return Reason(Reason::UsesUnwinder, name);
    bool is_library = elf64_getehdr(file_.handle())->e_type != ET_EXEC;
    for (Reader entries(file_.contents(".dynamic"), ".dynamic"); !entries.done();) {
        const auto entry = entries.read<Elf64_Dyn>();
        is_library &= entry.d_tag != DT_FLAGS_1 || (entry.d_un.d_val & DF_1_PIE) == 0;
        if (entry.d_tag != DT_NEEDED)
            continue;
        const std::string_view needed = string_at(file_.contents(".dynstr"), entry.d_un.d_val);
        if (!needed.starts_with("libc.") && !needed.starts_with("libm.") &&
            !needed.starts_with("ld-"))
            return Reason(Reason::NeedsLibrary, needed);
    }
    return is_library ? Reason::IsLibrary : Reason::None;
}

} // namespace probec
