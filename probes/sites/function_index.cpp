#include "probes/sites/function_index.h"

#include <algorithm>

namespace probec {

std::vector<SourceLevel> levels_at(const Function& function, u64 address) {
    const Unit& unit = function.unit;
    const Row* row = unit.lines().row_of(address);
    size_t inner = function.innermost_at(address);
    if (row == nullptr)
        return {{}};
    // GCC's ranges may give an inlined call the instruction of a caller's line.
    const void* owner = function.origin_of_line({unit.lines().file_name(row->file), row->line});
    for (size_t outer = inner; outer != 0 && function.instances[inner].origin != owner;)
        if (outer = function.instances[outer].parent; function.instances[outer].origin == owner)
            inner = outer;
    std::vector<SourceLevel> levels{{inner, unit.lines().path(row->file), row->line, row->column}};
    for (; inner != 0; inner = function.instances[inner].parent) {
        const Instance& call = function.instances[inner];
        const LineAndColumn place = unit.call_of(call.die);
        // GCC describes an inlined .part as a call from the function's own declaration.
        if (place != unit.declaration_of(call.die) ||
            call.origin != function.instances[call.parent].origin)
            levels.push_back({call.parent,
                              unit.lines().path(number_of(call.die, DW_AT_call_file).value_or(0)),
                              place.line, place.column});
    }
    std::ranges::reverse(levels);
    return levels;
}

const Function* FunctionIndex::at(Image& image, u64 address) {
    // On arm64, the debug info may begin a function after its patchable nops.
    if (const auto holders = image.arch().kernel.nops_before_entry != 0 && image.code() != nullptr
                                 ? image.symbols().functions_at(address)
                                 : std::vector<const Symbol*>{};
        !holders.empty() && holders[0]->address == address)
        for (std::optional<Instruction> next;
             (next = image.arch().code.decode(image.code()->bytes_at(address), address)) &&
             next->kind == Instruction::Kind::Padding;)
            address = next->end();
    return holding(image, address);
}

const Function* FunctionIndex::holding(Image& image, u64 address) {
    const auto root = image.dwarf() != nullptr ? image.unit_holding(address) : std::nullopt;
    if (!root)
        return nullptr;
    Described& described = units_[root->addr];
    if (!described.unit) {
        described.unit = std::make_unique<Unit>(*image.dwarf(), *root);
        if (described.unit->is_c || described.unit->is_cpp)
            for_each_function(image, *described.unit, [&](const Function& function) {
                described.functions.emplace_back(image, function.unit, function.instances);
            });
    }
    const auto found = std::ranges::find_if(described.functions, [&](const Function& function) {
        return covers(function.ranges(), address);
    });
    return found != described.functions.end() ? &*found : nullptr;
}

} // namespace probec
