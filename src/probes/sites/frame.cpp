#include "probes/sites/frame.h"

#include "base/reader.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int deepest_reference = 8;
constexpr const char* no_frame = "in a stack frame that the debug info does not describe here";
constexpr const char* only_on_entry =
    "known only as a value from the function's entry, which is gone";

Place constant_place(Dwarf_Attribute value) {
    if (is_block(value))
        return bytes_place(block_of(value));
    Dwarf_Word number = 0;
    if (dwarf_formudata(&value, &number) == 0)
        return value_place(expr::constant(number));
    const char* text = dwarf_formstring(&value);
    if (text == nullptr)
        return missing("a constant in a form that is not known");
    return bytes_place(bytes_of({text, std::strlen(text) + 1}));
}

} // namespace

Place StaticFrame::locate(Die variable) {
    if (const auto location = own_attribute(variable, DW_AT_location))
        return place_in(variable, *location);
    if (const auto value = attribute_of(variable, DW_AT_const_value))
        return constant_place(*value);
    // Copies of a function share its static variables.
    if (const auto shared = attribute_of(variable, DW_AT_location); shared && is_block(*shared))
        return place_in(variable, *shared);
    return missing(reasons::optimised_out);
}

Place StaticFrame::place_from(Bytes description) {
    // A variable that simply has an address may be per-CPU, or moved by the dynamic linker.
    Reader reader(description, "a DWARF expression");
    const u8 first = reader.done() ? u8{DW_OP_nop} : reader.byte();
    if (first == DW_OP_addr || first == DW_OP_addrx) {
        const u64 address =
            first == DW_OP_addr ? reader.read<u64>() : indexed_address(reader.uleb());
        try {
            if (reader.done())
                return image_.variable_at(address, vantage_);
        } catch (const Unavailable& unavailable) {
            return missing(unavailable.reason);
        }
    }
    return evaluate(description, *this);
}

Place StaticFrame::place_in(Die owner, Dwarf_Attribute attribute) {
    if (depth_ >= deepest_reference)
        return missing("described in terms of itself");
    Die root;
    dwarf_cu_die(attribute.cu, &root, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    std::optional<Unit> foreign;
    if (root.cu != unit_->root.cu)
        foreign.emplace(unit_->debug, root);
    const Unit* const home = std::exchange(unit_, foreign ? &*foreign : unit_);
    depth_++;
    const auto description = is_block(attribute) ? block_of(attribute)
                                                 : location_at(*unit_, owner, attribute, position_);
    Place place = description ? place_from(*description) : missing(reasons::not_kept_here);
    depth_--;
    unit_ = home;
    return place;
}

Expr StaticFrame::register_value(u64 /*number*/) {
    throw Unavailable{no_frame};
}

Expr StaticFrame::run_time_address(u64 link_time) {
    return image_.run_time_address(link_time, vantage_);
}

Expr StaticFrame::frame_base() {
    throw Unavailable{no_frame};
}

Expr StaticFrame::call_frame_address() {
    throw Unavailable{no_frame};
}

Expr StaticFrame::entry_value(u64 /*number*/) {
    throw Unavailable{only_on_entry};
}

Expr StaticFrame::parameter_value(u64 /*unit_offset*/) {
    throw Unavailable{only_on_entry};
}

Die StaticFrame::entry_in_unit(u64 offset) const {
    Die root = unit_->root;
    Die found;
    if (dwarf_offdie(dwarf_cu_getdwarf(root.cu),
                     dwarf_dieoffset(&root) - dwarf_cuoffset(&root) + offset, &found) == nullptr)
        throw Unavailable{"described by an entry that is missing"};
    return found;
}

BaseType StaticFrame::base_type(u64 unit_offset) {
    const Type& type = *image_.types().type(entry_in_unit(unit_offset));
    if (type.kind != Type::Kind::Integer && type.kind != Type::Kind::Bool)
        throw Unavailable{"computed in floating point, which BPF lacks"};
    if (type.size > 8 || type.size == 0)
        throw Unavailable{"computed from a value wider than 64 bits"};
    // Clang converts to one-bit types that it names DW_ATE_unsigned_1.
    return {type.name.ends_with("signed_1") ? 1 : type.size * 8, type.is_signed};
}

Place StaticFrame::place_of_entry(u64 section_offset) {
    Die found;
    if (dwarf_offdie(unit_->debug.handle(), section_offset, &found) == nullptr)
        return missing("described by an entry that is missing");
    return locate(found);
}

Expr StaticFrame::frame_base_of(Die function) {
    const auto attribute = own_attribute(function, DW_AT_frame_base);
    const Place place = attribute ? place_in(function, *attribute) : missing(no_frame);
    if (place.size() != 1 || !place[0].expression)
        throw Unavailable{no_frame};
    return place[0].expression;
}

Expr StaticFrame::call_frame_address_at(u64 address) {
    const auto rules = image_.frame_rules(address);
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (!rules || dwarf_frame_cfa(rules.get(), &operations, &count) != 0 || count == 0)
        throw Unavailable{no_frame};
    Expr value;
    for (const Dwarf_Op& operation : std::span(operations, count)) {
        if (!value && operation.atom == DW_OP_bregx)
            value = expr::plus(register_value(operation.number), operation.number2);
        else if (!value && operation.atom >= DW_OP_breg0 && operation.atom <= DW_OP_breg31)
            value = expr::plus(register_value(operation.atom - u64{DW_OP_breg0}), operation.number);
        else if (value && operation.atom == DW_OP_deref)
            value = expr::load(value, 8, space());
        else if (value && operation.atom == DW_OP_plus_uconst)
            value = expr::plus(value, operation.number);
        else
            throw Unavailable{no_frame};
    }
    return value;
}

Place Frame::locate_local(Die variable) {
    const auto location = own_attribute(variable, DW_AT_location);
    const Bytes description = location && is_block(*location) ? block_of(*location) : Bytes{};
    if (!description.empty() && description[0] != DW_OP_addr && description[0] != DW_OP_addrx &&
        function_.has_vague_locations())
        return missing(
            "not tracked: the compiler gave one location for the whole function, as with "
            "-fno-var-tracking");
    return locate(variable);
}

Expr Frame::register_value(u64 number) {
    if (number == image().arch().program_counter)
        return run_time_address(position().address);
    if (image().arch().find_register(number) == nullptr)
        throw Unavailable{reasons::floating_point};
    return expr::reg(static_cast<u32>(number));
}

Expr Frame::call_frame_address() {
    const Arch& arch = image().arch();
    if (position().address == function_.entry())
        return expr::plus(expr::reg(arch.stack_pointer), arch.pushed_by_call);
    return call_frame_address_at(position().address);
}

Expr Frame::callers_register(u32 number) {
    const auto rules = image().frame_rules(position().address);
    Dwarf_Op room[3];
    Dwarf_Op* rule = nullptr;
    size_t count = 0;
    if (!rules ||
        dwarf_frame_register(rules.get(), static_cast<int>(number), room, &rule, &count) != 0)
        throw Unavailable{no_frame};
    if (count == 0 && number != image().arch().program_counter)
        return register_value(number);
    if (count == 0 || count > 2 || rule[0].atom != DW_OP_call_frame_cfa ||
        (count == 2 && rule[1].atom != DW_OP_plus_uconst))
        throw Unavailable{no_frame};
    return expr::load(expr::plus(call_frame_address(), count == 2 ? rule[1].number : 0), 8,
                      space());
}

Expr Frame::entry_value(u64 number) {
    Expr now = register_value(number);
    const auto at = function_.flow().index_of(position().address);
    if (at && function_.flow().keeps_register(static_cast<u32>(number), *at))
        return now;
    return value_from_callers(
        [&](Die parameter) {
            const auto location = own_attribute(parameter, DW_AT_location);
            return location && sole_register(block_of(*location)) == number;
        },
        only_on_entry);
}

Expr Frame::parameter_value(u64 unit_offset) {
    const void* wanted = origin_of(entry_in_unit(unit_offset)).addr;
    return value_from_callers(
        [&](Die parameter) {
            const auto named = reference_of(parameter, DW_AT_call_parameter);
            return origin_of(named.value_or(parameter)).addr == wanted;
        },
        "a parameter that the compiler stopped passing");
}

} // namespace probec
