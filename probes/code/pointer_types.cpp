#include "probes/code/pointer_types.h"

#include "common/base/reader.h"
#include "probes/locations/scopes.h"

#include <algorithm>

namespace probec {
namespace {

// For DW_OP_regN, and for DW_OP_bregN with DW_OP_stack_value.
std::optional<std::pair<u32, u64>> register_in(Bytes expression) {
    if (expression.size() == 1 && expression[0] >= DW_OP_reg0 && expression[0] <= DW_OP_reg31)
        return std::pair(static_cast<u32>(expression[0] - DW_OP_reg0), u64{0});
    if (expression.size() < 3 || expression[0] < DW_OP_breg0 || expression[0] > DW_OP_breg31)
        return std::nullopt;
    Reader reader(expression.subspan(1), "a location");
    const auto offset = static_cast<u64>(reader.sleb());
    return reader.left() == 1 && expression.back() == DW_OP_stack_value
               ? std::optional(std::pair(static_cast<u32>(expression[0] - DW_OP_breg0), offset))
               : std::nullopt;
}

const Type* pointee_record(const Type& type) {
    return type.kind == Type::Kind::Pointer && type.target->is_record() ? type.target : nullptr;
}

} // namespace

std::optional<std::pair<u32, u64>> register_and_offset(const Expr& tree) {
    if (tree && tree->op == Op::Register)
        return std::pair(static_cast<u32>(tree->value), u64{0});
    if (tree && tree->op == Op::Add && tree->operands[0]->op == Op::Register &&
        constant_of(tree->operands[1]))
        return std::pair(static_cast<u32>(tree->operands[0]->value), tree->operands[1]->value);
    return std::nullopt;
}

void for_each_part_at(const Type& type, u64 offset,
                      const std::function<void(const Type&, u64)>& visit) {
    if (offset >= type.size)
        return;
    visit(type, offset);
    if (type.kind == Type::Kind::Array && type.target->size != 0)
        for_each_part_at(*type.target, offset % type.target->size, visit);
    if (type.is_record())
        for (const Member& member : *type.members)
            for_each_part_at(*member.type, offset - (member.bit_offset / 8), visit);
}

PointerTypes::PointerTypes(const Function& function) : function_(function) {
    for (size_t instance = 0; instance < function.instances.size(); instance++)
        for (const Die variable : function.variables_of(instance))
            add_variable(variable, function.ranges(instance));
}

void PointerTypes::add_variable(Die variable, const std::vector<Range>& scope) {
    const auto location = own_attribute(variable, DW_AT_location);
    const Type* object =
        location ? pointee_record(*function_.image.types().type_of(variable)) : nullptr;
    if (object == nullptr)
        return;
    const auto add = [&](Range code, Bytes expression) {
        if (const auto place = register_in(expression))
            holdings_.push_back({code, place->first, {object, -place->second}});
    };
    if (is_block(*location))
        for (const Range& range : scope)
            add(range, block_of(*location));
    // A range that ends at a later view of an address still holds for that instruction's registers.
    for (const LocationRange& range : location_ranges(function_, variable))
        add({range.begin.address,
             range.end.address + (range.begin.address == range.end.address ? 1 : 0)},
            range.expression);
}

bool PointerTypes::add_described(std::vector<PointerInto>& found, u32 number, u64 address) const {
    const size_t known = found.size();
    for (const Holding& holding : holdings_)
        if (holding.number == number && holding.code.contains(address))
            found.push_back(holding.pointer);
    return found.size() != known;
}

// From the instruction that writes the register.
void PointerTypes::add_written(std::vector<PointerInto>& found, u32 number, Flow::Index at,
                               int depth) const {
    Image& image = function_.image;
    const u64 address = function_.flow().instructions()[at].address;
    const Die inlined = function_.instances[function_.innermost_at(address)].die;
    if (name_of(inlined) == std::string_view("get_current"))
        if (const Type* task = pointee_record(*image.types().type_of(inlined)))
            found.push_back({task});
    for (const Assignment& assigned :
         image.arch().code.assignments(image.code()->bytes_at(address), image.space())) {
        const bool loads = assigned.value->op == Op::Load && assigned.value->value == 8;
        const auto base = register_and_offset(loads ? assigned.value->operands[0] : assigned.value);
        if (!base || assigned.number != number)
            continue;
        for (const PointerInto& pointer : of(base->first, at, depth + 1)) {
            const auto add_member = [&](const Type& part, u64 offset) {
                if (const Type* object = offset == 0 ? pointee_record(part) : nullptr)
                    found.push_back({object});
            };
            if (loads)
                for_each_part_at(*pointer.object, pointer.offset + base->second, add_member);
            else
                found.push_back({pointer.object, pointer.offset + base->second});
        }
    }
}

std::vector<PointerInto> PointerTypes::of(u32 number, Flow::Index at, int depth) const {
    constexpr int deepest = 4;
    const Flow& flow = function_.flow();
    const Arch& arch = function_.image.arch();
    std::vector<PointerInto> found;
    if (number == arch.stack_pointer ||
        add_described(found, number, flow.instructions()[at].address) || depth == deepest)
        return found;
    // The first path that tells is enough: the others bring an object of the same type.
    flow.walk_back(at, [&](Flow::Index before) {
        const Instruction& instruction = flow.instructions()[before];
        if (!found.empty() ||
            (instruction.kind == Instruction::Kind::Call && !arch.preserves(number) &&
             !function_.image.tables().is_ftrace_call(instruction.address)))
            return false;
        if ((flow.effects(before).writes >> number & 1) == 0)
            return !add_described(found, number, instruction.address);
        add_written(found, number, before, depth);
        return false;
    });
    return found;
}

} // namespace probec
