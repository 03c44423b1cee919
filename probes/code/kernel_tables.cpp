#include "probes/code/kernel_tables.h"

#include "common/base/reader.h"
#include "probes/code/module_text.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

// Decodes a self-relative field: a signed 32-bit offset from the field's own address.
u64 relative_field(u64 table_address, Bytes bytes, size_t at) {
    return table_address + at +
           static_cast<u64>(Reader(bytes, "a kernel table").seek(at).read<i32>());
}

// Of the two at the start of an arm64 function, which may follow a bti. ftrace puts its call there.
bool is_second_nop(ElfFile& file, u64 function, u64 address) {
    const Bytes both = file.bytes_at(address - 4);
    const auto first = find_arch(file.machine())->code.decode(both, address - 4);
    return (address == function + 4 || address == function + 8) && both.size() >= 8 && first &&
           first->kind == Instruction::Kind::Padding &&
           std::ranges::equal(both.first(4), both.subspan(4, 4));
}

bool is_named(const Symbol& symbol, std::string_view name) {
    return begins_with(symbol.name, name) && symbol.name[name.size()] == '\0';
}

// Those that the compiler's checks and the kernel's inline functions call.
bool never_returns(const Symbol& symbol) {
    return is_named(symbol, "__stack_chk_fail") || is_named(symbol, "__fortify_panic") ||
           is_named(symbol, "fortify_panic") || is_named(symbol, "panic");
}

} // namespace

bool can_step(ElfFile& file, u64 function, u64 address, bool confuses_ordered_loads) {
    const InstructionSet& set = find_arch(file.machine())->code;
    const Bytes code = set.can_step != nullptr ? file.bytes_at(function) : Bytes{};
    const u64 size = address - function + set.direct_call_bytes;
    return size > code.size() || set.can_step(code.first(size), confuses_ordered_loads);
}

KernelTables::KernelTables(ElfFile& file, Symbols& symbols, const KernelFacts& facts)
    : file_(&file), symbols_(&symbols), facts_(&facts) {
    for (const Symbol& symbol : symbols.all())
        if (!port().return_thunk.empty() && is_named(symbol, port().return_thunk))
            flow_.return_thunk = symbol.address;
        else if (never_returns(symbol))
            flow_.noreturn_functions.push_back(symbol.address);
    read_patch_sites();
    read_alternatives();
    std::ranges::stable_sort(flow_.static_branches);
    std::ranges::stable_sort(flow_.fixups);
    read_forbidden_ranges();
    blacklist_ =
        pointers(table("_kprobe_blacklist", "__start_kprobe_blacklist", "__stop_kprobe_blacklist"));
    ftrace_sites_ = pointers(table(
        file.section("__mcount_loc") != nullptr ? "__mcount_loc" : "__patchable_function_entries",
        "__start_mcount_loc", "__stop_mcount_loc"));
}

// A module has a section for each table; vmlinux has __start and __stop symbols around it.
KernelTables::Table KernelTables::table(const char* section, const char* start,
                                        const char* stop) const {
    if (file_->is_relocatable()) {
        const Section* found = file_->section(section);
        return found != nullptr ? Table{found->address, file_->contents(*found)} : Table{};
    }
    const auto begin = symbols_->marker(start);
    const auto end = symbols_->marker(stop);
    if (!begin || !end)
        return {};
    const Bytes rest = file_->bytes_at(*begin);
    return {*begin, rest.first(std::min<u64>(rest.size(), *end - *begin))};
}

std::vector<u64> KernelTables::pointers(const Table& from) const {
    std::vector<u64> all;
    for (Reader reader(from.bytes, "a kernel table"); reader.left() >= 8;)
        all.push_back(reader.read<u64>());
    if (!std::ranges::is_sorted(all))
        std::ranges::sort(all);
    return all;
}

void KernelTables::read_patch_sites() {
    const auto read = [&](const Table& from, size_t entry_size,
                          std::vector<HiddenFlow::Edge>* edges, Reason::Code why) {
        for (size_t at = 0; at + entry_size <= from.bytes.size(); at += entry_size) {
            const u64 site = relative_field(from.address, from.bytes, at);
            if (edges != nullptr)
                edges->emplace_back(site, relative_field(from.address, from.bytes, at + 4));
            if (why == Reason::None)
                continue;
            reserved_.emplace_back(site, why);
            may_be_reserved_[site % may_be_reserved_.size()] = true;
        }
    };
    read(table("__jump_table", "__start___jump_table", "__stop___jump_table"), 16,
         &flow_.static_branches, Reason::StaticBranch);
    read(table(".static_call_sites", "__start_static_call_sites", "__stop_static_call_sites"), 8,
         nullptr, Reason::StaticCall);
    read(table("__ex_table", "__start___ex_table", "__stop___ex_table"), 12, &flow_.fixups,
         port().can_probe_fixups ? Reason::None : Reason::ExceptionFixup);

    const Table bugs = table("__bug_table", "__start___bug_table", "__stop___bug_table");
    if (const size_t size = entry_size(bugs, {8, 12, 16}); size != 0) {
        read(bugs, size, nullptr, Reason::BugTrap);
        find_fatal_traps(bugs, size);
    }
}

// With CONFIG_DEBUG_BUGVERBOSE, an entry ends with its flags, of which the lowest marks a WARN.
// Without it, the entry ends with padding, and no trap is known to be fatal.
void KernelTables::find_fatal_traps(const Table& bugs, size_t entry_size) {
    for (size_t at = 0; at < bugs.bytes.size(); at += entry_size)
        if ((bugs.bytes[at + entry_size - 2] & 1) == 0)
            flow_.bugs.push_back(relative_field(bugs.address, bugs.bytes, at));
    if (flow_.bugs.size() * entry_size == bugs.bytes.size())
        flow_.bugs.clear();
    std::ranges::sort(flow_.bugs);
}

// The size of a table's entries depends on the kernel's version and configuration. Takes the one at
// which the first entries all point at code, or 0.
size_t KernelTables::entry_size(const Table& from, std::initializer_list<size_t> choices) const {
    for (const size_t size : choices) {
        bool fits = from.bytes.size() % size == 0;
        for (size_t at = 0; fits && at < std::min(from.bytes.size(), size * 16); at += size) {
            const Section* section =
                file_->section_at(relative_field(from.address, from.bytes, at));
            fits = section != nullptr && section->is_code();
        }
        if (fits)
            return size;
    }
    return 0;
}

// A struct alt_instr ends with the lengths of the original and the replacement.
void KernelTables::read_alternatives() {
    const Section* section = file_->section(".altinstructions");
    const Table from =
        section != nullptr ? Table{section->address, file_->contents(*section)} : Table{};
    const size_t size = entry_size(from, {12, 14});
    for (size_t at = 0; size != 0 && at < from.bytes.size(); at += size) {
        const u64 begin = relative_field(from.address, from.bytes, at);
        alternatives_.push_back({begin, begin + from.bytes[at + size - 2]});
        if (port().patches_jumps && from.bytes[at + size - 2] == arch().code.direct_call_bytes)
            add_patched_jump(begin, from.bytes[at + size - 1] != 0
                                        ? relative_field(from.address, from.bytes, at + 4)
                                        : begin);
    }
}

// Once the kernel has booted, such an alternative is like a static branch. Where a callback writes
// a nop, there is no replacement, and `replacement` is the original.
void KernelTables::add_patched_jump(u64 original, u64 replacement) {
    for (const u64 address : {original, replacement})
        if (const auto jump = arch().code.decode(file_->bytes_at(address), address);
            jump && jump->kind == Instruction::Kind::Jump) {
            flow_.static_branches.emplace_back(original, jump->target);
            return;
        }
}

bool KernelTables::is_alternative(u64 address) const {
    return std::ranges::any_of(alternatives_,
                               [&](const Range& range) { return range.contains(address); });
}

std::vector<Range> KernelTables::alternatives_in(Range code) const {
    std::vector<Range> found;
    std::ranges::copy_if(alternatives_, std::back_inserter(found),
                         [&](const Range& range) { return code.contains(range.begin); });
    return found;
}

bool KernelTables::is_ftrace_call(u64 address) const {
    return std::ranges::binary_search(ftrace_sites_, address);
}

bool KernelTables::is_traced_at(u64 address) const {
    if (port().nops_before_entry == 0)
        return is_ftrace_call(address);
    return std::ranges::any_of(symbols_->functions_at(address), [&](const Symbol* function) {
        return is_traceable(*function) && is_second_nop(*file_, function->address, address);
    });
}

void KernelTables::read_forbidden_ranges() {
    for (const Section& section : file_->sections()) {
        const bool starts_up = section.name.starts_with(".init");
        if (section.name == ".noinstr.text" || section.name == ".kprobes.text")
            forbidden_.emplace_back(section.range(), section.name == ".noinstr.text"
                                                         ? Reason::Noinstr
                                                         : Reason::KprobeOrEntryCode);
        else if ((starts_up || section.name == ".exit.text") && !file_->is_relocatable())
            forbidden_.emplace_back(section.range(), Reason::KernelInitCode);
    }
    std::vector<std::pair<std::string_view, Reason::Code>> areas{
        {"noinstr", Reason::Noinstr},
        {"kprobes", Reason::KprobeOrEntryCode},
        {"entry", Reason::KprobeOrEntryCode}};
    for (const std::string_view area : port().blacklisted_areas)
        areas.emplace_back(area, Reason::KprobeOrEntryCode);
    for (const auto& [area, why] : areas)
        forbidden_.emplace_back(
            Range{symbols_->marker(fmt::format("__{}_text_start", area)).value_or(0),
                  symbols_->marker(fmt::format("__{}_text_end", area)).value_or(0)},
            why);
}

bool KernelTables::is_blacklisted(const Symbol& function) const {
    return std::ranges::binary_search(blacklist_, function.address);
}

bool KernelTables::is_traceable(const Symbol& function) const {
    const auto site =
        std::ranges::lower_bound(ftrace_sites_, function.address - port().nops_before_entry);
    return site != ftrace_sites_.end() && *site < function.address + function.size;
}

// The function at `address` and, for f.cold or f.part.0, also f, as the kernel looks at both.
std::vector<const Symbol*> KernelTables::family_at(u64 address) const {
    const auto holders = symbols_->functions_at(address);
    if (holders.empty())
        return {};
    std::vector<const Symbol*> family{holders[0]};
    const std::string_view name = holders[0]->name;
    if (const size_t dot = name.find('.'); dot != std::string_view::npos)
        if (const auto parents = symbols_->named(name.substr(0, dot)); !parents.empty())
            family.push_back(*std::ranges::min_element(parents, {}, &Symbol::address));
    return family;
}

// A kprobe on an ftrace site is never made a jump.
bool KernelTables::kprobe_would_crash(const Symbol& function, u64 address) const {
    return file_->is_relocatable() && port().kprobe_jump_bytes != 0 && !is_ftrace_call(address) &&
           (address != function.address || !is_traceable(function)) &&
           decoding_passes_the_page(*file_, *symbols_, function) &&
           facts_->has(Feature::SeparateModuleText) && !facts_->has(Feature::PooledModuleText);
}

// A breakpoint cannot be armed before a module's init code runs.
bool KernelTables::forbids_breakpoint(u64 address) const {
    return file_ == nullptr || port().hardware_breakpoints == 0 ||
           (file_->is_relocatable() && refusal(address) == Reason::EndOfModuleText &&
            file_->section_at(address)->name.starts_with(".init")) ||
           std::ranges::any_of(forbidden_,
                               [&](const auto& one) { return one.first.contains(address); }) ||
           std::ranges::any_of(family_at(address),
                               [&](const Symbol* one) { return is_blacklisted(*one); });
}

Reason KernelTables::refusal(u64 address) const {
    if (file_ == nullptr)
        return {};
    for (const auto& [range, why] : forbidden_)
        if (range.contains(address))
            return why;
    // What holds for the whole function comes first, since no site can move away from that.
    const std::vector<const Symbol*> family = family_at(address);
    const std::string_view name = family.empty() ? "" : family[0]->name;
    if (std::ranges::any_of(family, [&](const Symbol* one) { return is_blacklisted(*one); }))
        return Reason(Reason::Blacklisted, name);
    if (!family.empty() &&
        std::ranges::none_of(family, [&](const Symbol* one) { return is_traceable(*one); }) &&
        facts_->has(Feature::RefusesNotrace))
        return Reason(Reason::Notrace, name);
    if (may_be_reserved_[address % may_be_reserved_.size()])
        if (const auto site = std::ranges::find(reserved_, address, &Reserved::first);
            site != reserved_.end())
            return site->second;
    if (family.empty())
        return {};
    const bool confuses_loads =
        arch().code.can_step != nullptr && !facts_->has(Feature::TellsOrderedLoads);
    if (!can_step(*file_, family[0]->address, address, confuses_loads) ||
        (port().nops_before_entry != 0 && is_traced_at(address)))
        return Reason::UnsupportedInstruction;
    if (kprobe_would_crash(*family[0], address))
        return Reason(Reason::EndOfModuleText, name);
    return {};
}

} // namespace probec
