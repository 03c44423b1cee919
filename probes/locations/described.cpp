#include "probes/locations/described.h"

#include "probes/locations/parameters.h"
#include "probes/sites/function_source.h"

#include <algorithm>

namespace probec {

u64 registers_in(const Expr& tree) {
    u64 all = tree->op == Op::Register && tree->value < 64 ? u64{1} << tree->value : 0;
    for (const Expr& operand : tree->operands)
        all |= registers_in(operand);
    return all;
}

Expr without_extension(Expr tree) {
    while (tree->op == Op::Extend)
        tree = tree->operands[0];
    return tree;
}

std::optional<u32> register_of(const LocationRange& range) {
    const bool is_register = range.expression.size() == 1 && range.expression[0] >= DW_OP_reg0 &&
                             range.expression[0] <= DW_OP_reg31;
    return is_register ? std::optional<u32>(range.expression[0] - DW_OP_reg0) : std::nullopt;
}

std::optional<u32> base_register_of(const LocationRange& range) {
    const Bytes text = range.expression;
    return !text.empty() && text[0] >= DW_OP_breg0 && text[0] <= DW_OP_breg31
               ? std::optional<u32>(text[0] - DW_OP_breg0)
               : std::nullopt;
}

bool begins_with_entry_value(const LocationRange& range) {
    const Bytes text = range.expression;
    return !text.empty() && (text[0] == DW_OP_entry_value || text[0] == DW_OP_GNU_entry_value);
}

std::optional<std::pair<u32, i64>> register_and_offset_of(const LocationRange& range) {
    if (const auto number = register_of(range))
        return {{*number, 0}};
    const Bytes text = range.expression;
    const auto base = base_register_of(range);
    if (!base || text.size() != 3 || text[2] != DW_OP_stack_value)
        return std::nullopt;
    return {{*base, static_cast<i64>(extend_bits(text[1], 7, true))}};
}

Tokens argument_for(const Function& function, size_t instance, Die parameter) {
    const Instance& call = function.instances[instance];
    const auto source = FunctionSource::of(function, call.parent);
    if (!source)
        return {};
    const LineAndColumn place = function.unit.call_of(call.die);
    const std::vector<Tokens> arguments =
        source->arguments_of(name_of(call.die), place.line, place.column);
    const std::vector<Die> parameters = parameters_of(call.die);
    const auto index = static_cast<size_t>(
        std::ranges::find(parameters, parameter.addr, &Die::addr) - parameters.begin());
    return index < arguments.size() ? arguments[index] : Tokens{};
}

std::optional<Die> variable_named(const Function& function, size_t instance, Tokens text) {
    if (text.size() == 1)
        for (const Die variable : function.variables_of(instance))
            if (text[0] == name_of(variable))
                return variable;
    return std::nullopt;
}

std::optional<Slot> slot_of(const Piece& piece, const Arch& arch) {
    Expr address = piece.expression;
    if (piece.kind == Piece::Kind::Value) {
        address = without_extension(address);
        if (address->op != Op::Load)
            return std::nullopt;
        address = address->operands[0];
    }
    const bool has_offset = address->op == Op::Add && constant_of(address->operands[1]);
    const Expr& base = has_offset ? address->operands[0] : address;
    if (base->op != Op::Register || base->value == arch.program_counter)
        return std::nullopt;
    return Slot{static_cast<u32>(base->value), has_offset ? address->operands[1]->value : 0};
}

const LocationRange* range_at(const std::vector<LocationRange>& ranges, Position position) {
    const auto range = std::ranges::find_if(
        ranges, [&](const LocationRange& one) { return one.contains(position); });
    return range != ranges.end() ? &*range : nullptr;
}

const LocationRange* DescribedVariable::range_at_marker() const {
    return range_at(ranges, marker.position);
}

} // namespace probec
