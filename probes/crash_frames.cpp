#include "probes/crash_frames.h"

#include "common/base/text.h"
#include "probes/sites/catalog.h"

#include <fmt/core.h>

#include <ranges>

namespace probec {
namespace {

// kallsyms counts a function up to the next symbol that it keeps, and the last of a module's to the
// end of its page. It drops an assembler's labels, such as Clang's .Ltmp1 and arm64's $x.
bool has_size(const Image& image, const Symbol& function, u64 size) {
    u64 next = ~u64{0};
    for (const Symbol& other : image.symbols().all())
        if (other.address > function.address && other.kind != Symbol::Kind::Undefined &&
            !begins_with(other.name, ".L") && !begins_with(other.name, "$"))
            next = std::min(next, other.address);
    const Section* section = image.code()->section_at(function.address);
    const bool is_last = section == nullptr || !section->range().contains(next);
    return size == function.size || size == next - function.address ||
           (is_last && size > function.size);
}

} // namespace

CrashReader::CrashReader(Resolver& resolver) : catalog_(resolver.catalog()) {
    catalog_.image_for({}); // which takes note of the file that -m names
}

CrashFrames CrashReader::frames_at(const CrashPlace& place) {
    Image* image = place.module.empty() ? &catalog_.kernel() : catalog_.module(place.module);
    if (image == nullptr || image->dwarf() == nullptr)
        return {.problem = place.module.empty()
                               ? "there is no debug info for the kernel"
                               : "its module's debug info was not found; name it with -m PATH"};
    if (place.symbol.starts_with("__pfx_") || place.symbol.starts_with("__cfi_"))
        return {.problem = "it is the padding before a function"};
    std::vector<const Symbol*> symbols = image->symbols().named(place.symbol);
    if (!symbols.empty() && symbols[0]->size == 0)
        return {.problem = "it is assembly code"};
    const bool is_named = !symbols.empty();
    std::erase_if(symbols, [&](const Symbol* one) { return !has_size(*image, *one, place.size); });
    if (symbols.size() != 1)
        return {.problem = !is_named ? fmt::format("{} has no such function", image->title())
                           : symbols.empty()
                               ? fmt::format("it has another size in {}", image->title())
                               : "several functions have this name and size",
                .is_of_other_build = is_named && symbols.empty()};
    // A call can be the last instruction of its line, and of its function.
    const u64 address =
        symbols[0]->address + place.offset - (place.is_exact || place.offset == 0 ? 0 : 1);
    const Function* function = functions_.at(*image, address);
    if (function == nullptr)
        return {.problem = "it is assembly code"};
    if (place.is_exact && !function->flow().index_of(address))
        return {.problem = "no instruction begins there", .is_of_other_build = true};
    CrashFrames made;
    const std::vector<SourceLevel> levels = levels_at(*function, address);
    for (const SourceLevel& level : levels | std::views::reverse) {
        CrashFrame& frame =
            made.frames.emplace_back(CrashFrame{name_of(function->instances[level.instance].die),
                                                level.file, level.line, &level != levels.data()});
        if (!place.registers.empty())
            for (Argument& variable : site_at_instruction(*function, level.instance, address,
                                                          {"$vars"}, catalog_.names())
                                          .arguments)
                if (const auto value = value_in(variable, place.registers);
                    value && uses(std::get<Expr>(*variable.location), Op::Register))
                    frame.variables.push_back({std::move(variable), *value});
    }
    return made;
}

} // namespace probec
