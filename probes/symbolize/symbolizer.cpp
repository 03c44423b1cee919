#include "probes/symbolize/symbolizer.h"

#include "common/kernel/running.h"
#include "probes/elf/debug_files.h"
#include "probes/sites/catalog.h"

#include <fmt/core.h>
#include <sys/auxv.h>

namespace probec {
namespace {

// Copies probec's own vDSO, which stands in for that of every process.
std::unique_ptr<ElfFile> own_vdso() {
    const auto* start = reinterpret_cast<const u8*>(getauxval(AT_SYSINFO_EHDR));
    if (start == nullptr)
        return nullptr;
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(start);
    return std::make_unique<ElfFile>(
        "[vdso]",
        std::vector(start, start + header.e_shoff + (header.e_shnum * sizeof(Elf64_Shdr))));
}

std::unique_ptr<ElfFile> open_mapped(u32 pid, const Region& region) {
    if (region.path == "[vdso]")
        return own_vdso();
    // The process may be in another mount namespace, and may exit at any moment.
    for (const std::string& path : {fmt::format("/proc/{}/root{}", pid, region.path), region.path})
        try {
            if (!region.path.starts_with('/') || !is_file(path))
                continue;
            auto file =
                std::make_unique<ElfFile>(same_file(path, region.path) ? region.path : path);
            if (region.build_id.empty() || file->build_id().starts_with(region.build_id))
                return file;
        } catch (const Error&) {
            if (is_file(path))
                throw;
        }
    return nullptr;
}

// The function that holds `address`, and then each call that is inlined there.
void find_calls(Die parent, u64 address, bool is_c, std::vector<Die>& calls, int depth = 0) {
    constexpr int deepest_nesting = 200;
    for (const Die& child : Children(parent)) {
        const int tag = depth < deepest_nesting ? tag_of(child) : 0;
        const bool is_call = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_call || tag == DW_TAG_lexical_block) && covers(ranges_of(child), address)) {
            if (is_call)
                calls.push_back(child);
            find_calls(child, address, is_c, calls, depth + 1);
            return;
        }
        if (!is_c && tag == DW_TAG_namespace && calls.empty())
            find_calls(child, address, is_c, calls, depth + 1);
    }
}

void name_by_symbol(StackFrame& frame, LinkedAddress linked) {
    const auto holders = linked.image->symbols().functions_at(linked.address);
    if (holders.empty())
        return;
    frame.symbol = demangle(holders[0]->name);
    frame.offset = linked.address - holders[0]->address;
}

// Assembly code may have only labels, and no function symbols.
void name_by_label(StackFrame& frame, LinkedAddress linked) {
    const Symbol* nearest = nullptr;
    for (const Symbol& symbol : linked.image->symbols().all())
        if (symbol.address <= linked.address &&
            (nearest == nullptr || symbol.address > nearest->address))
            nearest = &symbol;
    if (nearest != nullptr && nearest->kind == Symbol::Kind::Marker) {
        frame.symbol = nearest->name;
        frame.offset = linked.address - nearest->address;
    }
}

std::string with_offset(const StackFrame& frame) {
    return frame.offset == 0 || frame.symbol.empty()
               ? frame.symbol
               : fmt::format("{}+{:#x}", frame.symbol, frame.offset);
}

} // namespace

Symbolizer::Symbolizer(Resolver& resolver, const TaskTable& tasks)
    : catalog_(resolver.catalog()), tasks_(tasks), slide_([this]() -> std::optional<u64> {
          const auto text = kernel_symbol_address("_text");
          if (!text)
              return std::nullopt;
          return *text - catalog_.kernel().target()->text_address;
      }) {
    forget_modules();
}

Symbolizer::~Symbolizer() = default;

void Symbolizer::forget_modules() {
    modules_.clear();
    loaded_symbols_ = decltype(loaded_symbols_)([] {
        std::map<u64, LoadedSymbol> symbols;
        forget_kernel_symbols(); // rereads kallsyms for new BPF programs and ftrace trampolines
        for_each_kernel_symbol([&](const KernelSymbol& symbol) {
            const bool is_code = symbol.type == 't' || symbol.type == 'T';
            if (!symbol.module.empty() && symbol.address != 0)
                symbols.try_emplace(symbol.address,
                                    LoadedSymbol{std::string(is_code ? symbol.name : ""),
                                                 std::string(symbol.module)});
            return true;
        });
        return symbols;
    });
}

StackFrame Symbolizer::kernel_symbol(u64 address, LinkedAddress& linked) {
    // kallsyms has no sizes, so without the module's file a symbol is trusted only this far.
    constexpr u64 longest_function = 0x4000;
    StackFrame frame{.address = address, .in_kernel = true};
    if (Image& kernel = catalog_.kernel(); *slide_ && kernel.holds_code(address - **slide_)) {
        linked = {&kernel, address - **slide_};
        const auto [known, is_new] = kernel_names_.try_emplace(address, frame);
        if (is_new) {
            known->second.object = "vmlinux";
            name_by_symbol(known->second, linked);
        }
        if (is_new && known->second.symbol.empty())
            name_by_label(known->second, linked);
        return known->second;
    }
    if (const LinkedAddress own = assumed_ ? assumed_(address) : LinkedAddress{};
        own.image != nullptr) {
        frame.object = own.image->target()->name;
        name_by_symbol(frame, linked = own);
        return frame;
    }
    auto found = loaded_symbols_->upper_bound(address);
    if (found == loaded_symbols_->begin() || (--found)->second.name.empty())
        return frame;
    const auto& [name, module] = found->second;
    const u64 offset = address - found->first;
    const auto [known, is_new] = modules_.try_emplace(module);
    if (is_new && module_is_loaded(module))
        known->second = catalog_.module(module);
    Image* image = known->second;
    const auto symbols = image != nullptr && image->code() != nullptr
                             ? image->symbols().named(name)
                             : std::vector<const Symbol*>{};
    if (offset >= (symbols.size() == 1 ? symbols[0]->size : longest_function))
        return frame;
    if (symbols.size() == 1)
        linked = {image, symbols[0]->address + offset};
    return {
        .address = address, .symbol = name, .offset = offset, .object = module, .in_kernel = true};
}

Image* Symbolizer::open(u32 pid, const Region& region) {
    const auto [known, is_new] = files_.try_emplace({region.path, region.build_id});
    try {
        if (auto file = is_new ? open_mapped(pid, region) : nullptr)
            known->second = std::make_unique<Image>(Target::Kind::Program, region.path,
                                                    with_debug_file(std::move(file)));
    } catch (const Error&) {
        return nullptr; // any file can be mapped as code; its frames keep their addresses
    }
    return known->second.get();
}

LinkedAddress Symbolizer::locate(u32 pid, u64 address) {
    const Region* region = tasks_.region_at(pid, address);
    Image* image = region != nullptr ? open(pid, *region) : nullptr;
    if (image == nullptr)
        return {};
    const u64 offset = address - region->addresses.begin + region->file_offset;
    for (const Section& section : image->code()->sections())
        if (section.is_code() && offset - section.file_offset < section.size)
            return {image, offset - section.file_offset + section.address};
    return {};
}

// The frames at an address: its inlined calls, innermost first, then the out-of-line function.
const CallStack& Symbolizer::calls_at(LinkedAddress linked) {
    const auto [known, is_new] = calls_.try_emplace({linked.image, linked.address}, 1);
    CallStack& frames = known->second;
    const auto root = is_new ? linked.image->unit_holding(linked.address) : std::nullopt;
    if (!root)
        return frames;
    auto& unit = units_[root->addr];
    if (!unit)
        unit = std::make_unique<Unit>(*linked.image->dwarf(), *root);
    if (const Row* row = unit->lines().row_of(linked.address))
        frames[0] = {.file = unit->lines().path(row->file), .line = row->line};
    std::vector<Die> calls;
    find_calls(*root, linked.address, unit->is_c, calls);
    for (; calls.size() > 1; calls.pop_back()) {
        frames.back().symbol =
            unit->is_c ? name_of(calls.back()) : unit->debug.qualified_name(calls.back());
        frames.back().inlined = true;
        frames.push_back(
            {.file = unit->lines().path(number_of(calls.back(), DW_AT_call_file).value_or(0)),
             .line = number_of(calls.back(), DW_AT_call_line).value_or(0)});
    }
    return frames;
}

// Undoes the lookup's step back. A return address is looked up one byte earlier, since the call can
// be the last instruction of its function.
void Symbolizer::add_frames(CallStack& stack, StackFrame outer, LinkedAddress linked,
                            bool is_exact) {
    outer.address += !is_exact;
    outer.offset += !is_exact && !outer.symbol.empty();
    CallStack calls(1);
    try {
        if (linked.image != nullptr)
            calls = calls_at(linked);
    } catch (const Error&) {
        calls.resize(1); // damaged debug info loses the lines, but is not fatal
    }
    for (StackFrame& call : calls)
        stack.push_back({outer.address, call.inlined ? std::move(call.symbol) : outer.symbol,
                         call.inlined ? 0 : outer.offset, outer.object, std::move(call.file),
                         call.line, call.inlined, outer.in_kernel});
}

CallStack Symbolizer::stack(const std::vector<u64>& kernel, u32 pid, const UserStack& user,
                            size_t most) {
    CallStack stack;
    for (size_t i = 0; i < kernel.size() && stack.size() < most; i++) {
        LinkedAddress linked;
        StackFrame frame = kernel_symbol(kernel[i] - (i != 0), linked);
        add_frames(stack, std::move(frame), linked, i == 0);
    }
    const auto locator = [&](u64 address) { return locate(pid, address); };
    for (const ReturnAddress& call : stack.size() < most
                                         ? unwind(user, most - stack.size(), locator)
                                         : std::vector<ReturnAddress>{}) {
        StackFrame frame{.address = call.address - !call.is_exact};
        const Region* region = tasks_.region_at(pid, frame.address);
        // An unmapped return address is garbage from code without frame pointers.
        if (region == nullptr && !call.is_exact && tasks_.region_at(pid, user.chain[0]) != nullptr)
            break;
        frame.object = region != nullptr ? region->path : "";
        const LinkedAddress linked = locate(pid, frame.address);
        if (linked.image != nullptr)
            name_by_symbol(frame, linked);
        add_frames(stack, std::move(frame), linked, call.is_exact);
    }
    stack.resize(std::min(stack.size(), most));
    return stack;
}

std::string Symbolizer::name(u32 pid, u64 address) {
    LinkedAddress linked;
    if (static_cast<i64>(address) < 0)
        return with_offset(kernel_symbol(address, linked));
    StackFrame frame;
    if (linked = locate(pid, address); linked.image != nullptr)
        name_by_symbol(frame, linked);
    return with_offset(frame);
}

} // namespace probec
