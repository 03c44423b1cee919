#include "probes/locations/frame.h"

#include "common/base/reader.h"
#include "probes/code/placement.h"
#include "probes/dwarf/narrow_shifts.h"
#include "probes/locations/parameters.h"
#include "probes/locations/sanitiser_frames.h"
#include "probes/locations/stale_aggregates.h"
#include "probes/locations/unready_frames.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int deepest_reference = 8;

Storage constant_storage(Dwarf_Attribute value) {
    if (is_block(value))
        return bytes_storage(block_of(value));
    Dwarf_Word number = 0;
    if (dwarf_formudata(&value, &number) == 0)
        return value_storage(expr::constant(number));
    const char* text = dwarf_formstring(&value);
    if (text == nullptr)
        return missing(Reason::UnknownConstantForm);
    return bytes_storage(bytes_of({text, std::strlen(text) + 1}));
}

// GCC leaves out each truncation, also that to a bool's one bit.
Storage with_gccs_widths(Storage storage, const Type& type) {
    for (Piece& piece : storage) {
        if (!piece.expression)
            continue;
        const bool is_value = piece.kind == Piece::Kind::Value;
        const u64 bits = std::min({piece.bits, type.size * 8, u64{64}}) + piece.skipped_bits;
        piece.expression = with_checked_shifts(piece.expression, is_value ? bits : 64);
        if (is_value && type.kind == Type::Kind::Bool)
            piece.expression = expr::extend(piece.expression, 1, false);
    }
    return storage;
}

std::optional<u32> base_register_of(Bytes description) {
    return !description.empty() && description[0] >= DW_OP_breg0 && description[0] <= DW_OP_breg31
               ? std::optional<u32>(description[0] - DW_OP_breg0)
               : std::nullopt;
}

// Whether a location for the whole function can count from the register at `address`: it is an
// argument's, or is set just once on the way there.
bool holds_one_address(const Function& function, u32 number, u64 address) {
    const Arch& arch = function.image.arch();
    const Flow& flow = function.flow();
    const auto site = flow.index_of(address);
    if (!site)
        return false;
    std::vector<Flow::Index> writers;
    flow.walk_back(*site, [&](Flow::Index at) {
        if (flow.changes_register(number, at) &&
            !function.image.tables().is_ftrace_call(flow.instructions()[at].address))
            writers.push_back(at);
        return writers.size() < 2;
    });
    return writers.empty()
               ? std::ranges::count(arch.argument_registers, number) != 0
               : writers.size() == 1 && writers[0] != *site && flow.dominates(writers[0], *site);
}

} // namespace

Storage StaticFrame::locate(Die variable) {
    if (const auto location = own_attribute(variable, DW_AT_location)) {
        Storage storage = storage_in(variable, *location);
        return is_by_gcc() ? with_gccs_widths(std::move(storage), *image_.types().type_of(variable))
                           : storage;
    }
    if (const auto value = attribute_of(variable, DW_AT_const_value))
        return constant_storage(*value);
    // A static local's DW_AT_location is on the abstract origin, which all copies share.
    if (const auto shared = attribute_of(variable, DW_AT_location); shared && is_block(*shared))
        return storage_in(variable, *shared);
    return missing(Reason::OptimisedOut);
}

Storage StaticFrame::storage_from(Bytes description) {
    // A lone DW_OP_addr may be a per-CPU variable, or one that a copy relocation has moved.
    Reader reader(description, "a DWARF expression");
    const u8 first = reader.done() ? u8{DW_OP_nop} : reader.byte();
    if (gives_address(first)) {
        const u64 address =
            first == DW_OP_addr ? reader.read<u64>() : indexed_address(reader.uleb());
        try {
            if (reader.done())
                return image_.variable_at(address, vantage_);
        } catch (const ValueUnavailable& unavailable) {
            return missing(unavailable.reason);
        }
    }
    return evaluate(description, *this);
}

Storage StaticFrame::storage_in(Die owner, Dwarf_Attribute attribute) {
    if (depth_ >= deepest_reference)
        return missing(Reason::CircularReference);
    Die root;
    dwarf_cu_die(attribute.cu, &root, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    std::optional<Unit> foreign;
    if (root.cu != unit_->root.cu)
        foreign.emplace(unit_->debug, root);
    const Unit* const home = std::exchange(unit_, foreign ? &*foreign : unit_);
    depth_++;
    const auto description = is_block(attribute)
                                 ? block_of(attribute)
                                 : location_at(*unit_, owner, attribute, position_, padding());
    Storage storage = description ? storage_from(*description) : missing(Reason::NotKeptHere);
    depth_--;
    unit_ = home;
    return storage;
}

Expr StaticFrame::register_value(u64 /*number*/) {
    throw ValueUnavailable(Reason::NoFrame);
}

Expr StaticFrame::run_time_address(u64 link_time) {
    return image_.run_time_address(link_time, vantage_);
}

Expr StaticFrame::frame_base() {
    throw ValueUnavailable(Reason::NoFrame);
}

Expr StaticFrame::call_frame_address() {
    throw ValueUnavailable(Reason::NoFrame);
}

Expr StaticFrame::entry_value(u64 /*number*/) {
    throw ValueUnavailable(Reason::EntryValueGone);
}

Expr StaticFrame::parameter_value(u64 /*unit_offset*/) {
    throw ValueUnavailable(Reason::EntryValueGone);
}

Die StaticFrame::die_in_unit(u64 offset) const {
    Die root = unit_->root;
    Die found;
    if (dwarf_offdie(dwarf_cu_getdwarf(root.cu),
                     dwarf_dieoffset(&root) - dwarf_cuoffset(&root) + offset, &found) == nullptr)
        throw ValueUnavailable(Reason::MissingDie);
    return found;
}

BaseType StaticFrame::base_type(u64 unit_offset) {
    const Type& type = *image_.types().type(die_in_unit(unit_offset));
    if (type.kind != Type::Kind::Integer && type.kind != Type::Kind::Bool)
        throw ValueUnavailable(Reason::FloatArithmetic);
    if (type.size > 8 || type.size == 0)
        throw ValueUnavailable(Reason::WiderThan64Bits);
    // Clang converts to one-bit types that it names DW_ATE_unsigned_1.
    return {type.name.ends_with("signed_1") ? 1 : type.size * 8, type.is_signed};
}

Storage StaticFrame::storage_of_die(u64 section_offset) {
    Die found;
    // GCC leaves the offset to a relocation, which a .dwo file does not keep.
    if (section_offset == 0 ||
        dwarf_offdie(dwarf_cu_getdwarf(unit_->root.cu), section_offset, &found) == nullptr)
        return missing(Reason::MissingDie);
    return locate_local(found);
}

Expr StaticFrame::frame_base_of(Die function) {
    const auto attribute = own_attribute(function, DW_AT_frame_base);
    const Storage storage = attribute ? storage_in(function, *attribute) : missing(Reason::NoFrame);
    if (storage.size() != 1 || !storage[0].expression)
        throw ValueUnavailable(Reason::NoFrame);
    return storage[0].expression;
}

Expr StaticFrame::call_frame_address_at(u64 address) {
    const auto rules = image_.frame_rules(address);
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (!rules || dwarf_frame_cfa(rules.get(), &operations, &count) != 0 || count == 0)
        throw ValueUnavailable(Reason::NoFrame);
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
            throw ValueUnavailable(Reason::NoFrame);
    }
    return value;
}

Storage Frame::locate_local(Die variable) {
    const auto location = own_attribute(variable, DW_AT_location);
    const Bytes description = location && is_block(*location) ? block_of(*location) : Bytes{};
    if (!description.empty() && !gives_address(description[0]) && function_.lacks_var_tracking())
        return missing(Reason::Untracked);
    // GCC may give a variable the one register that it was ever seen in, for its whole scope. Only
    // the function's own parameters are seen from the start.
    const auto is_own_parameter = [&] {
        return std::ranges::count(parameters_of(function_.die()), variable.addr, &Die::addr) != 0;
    };
    if (const auto number = sole_register(description); number && !is_own_parameter() &&
                                                        is_by_gcc() && function_.is_optimised() &&
                                                        *number != image().arch().stack_pointer)
        return missing(Reason::Untracked);
    const auto base = base_register_of(description);
    const bool may_be_temporary =
        base && base != image().arch().stack_pointer && is_by_gcc() && function_.is_optimised();
    if (const auto offset = may_be_temporary || !location
                                ? offset_in_sanitiser_frame(function_, variable)
                                : std::nullopt)
        return slot_at(*offset);
    if (base && may_be_temporary && !holds_one_address(function_, *base, position().address))
        return missing(Reason::Untracked);
    if (!checks_parts_)
        return locate(variable);
    return without_unready_slots(
        function_, position().address, variable,
        without_lost_parts(function_, position(), variable, locate(variable)));
}

Storage Frame::slot_at(i64 offset) try {
    return memory_storage(
        expr::plus(call_frame_address(), static_cast<u64>(offset) - image().arch().pushed_by_call),
        space());
} catch (const ValueUnavailable& unavailable) {
    return missing(unavailable.reason);
}

Storage Frame::locate_unchecked(const Function& function, Position position, Die variable) {
    Frame frame(function, position);
    frame.checks_parts_ = false;
    return frame.locate(variable);
}

std::optional<Padding> Frame::padding() const {
    if (!function_.unit.has_markers || position().view == Position::last_view ||
        position().address == function_.entry())
        return std::nullopt;
    if (const Range call = function_.profiling_call(); call.end == position().address)
        return Padding{call, 0, function_.rows_at(call.end).size()};
    const std::vector<Instruction>& all = function_.flow().instructions();
    const auto at = function_.flow().index_of(position().address);
    if (!at)
        return std::nullopt;
    const auto pads = [&](Flow::Index one) {
        return one + 1 < all.size() && all[one].kind == Instruction::Kind::Padding &&
               all[one].end() == all[one + 1].address;
    };
    const auto is_label = [&](Flow::Index one) {
        return std::ranges::any_of(function_.flow().predecessors(one),
                                   [&](Flow::Index from) { return from + 1 != one; });
    };
    Flow::Index first = *at;
    Flow::Index end = *at;
    while (first > 0 && pads(first - 1) && (first == *at || !is_label(first)))
        first--;
    while (first == *at && pads(end) && (end == *at || !is_label(end)))
        end++;
    if (first == end || !is_label(end))
        return std::nullopt;
    return Padding{{all[first].address, all[end].address},
                   function_.rows_at(all[first].address).size(),
                   function_.rows_at(all[end].address).size()};
}

Expr Frame::register_value(u64 number) {
    if (number == image().arch().program_counter)
        return run_time_address(position().address);
    if (image().arch().find_register(number) == nullptr)
        throw ValueUnavailable(Reason::FloatRegister);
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
        throw ValueUnavailable(Reason::NoFrame);
    if (count == 0 && number != image().arch().program_counter)
        return register_value(number);
    if (count == 0 || count > 2 || rule[0].atom != DW_OP_call_frame_cfa ||
        (count == 2 && rule[1].atom != DW_OP_plus_uconst))
        throw ValueUnavailable(Reason::NoFrame);
    return expr::load(expr::plus(call_frame_address(), count == 2 ? rule[1].number : 0), 8,
                      space());
}

Expr Frame::kept_from(const std::vector<std::pair<u64, Expr>>& sources) try {
    std::vector<Keeper> keepers;
    for (const auto& [address, value] : sources) {
        if (image().refusal(address) || image().tables().is_alternative(address))
            return nullptr;
        keepers.push_back(
            keeper_at(function_, address, Frame(function_, {address}).call_frame_address(), value));
    }
    return expr::kept(call_frame_address(), std::move(keepers));
} catch (const ValueUnavailable&) {
    return nullptr;
}

Expr Frame::entry_value(u64 number) {
    if (!function_.unit.by_gcc)
        return register_on_entry(number);
    // GCC may go on using the entry values of a function that it has inlined since.
    bool may_be_passed = false;
    for (const Die parameter : parameters_of(function_.die())) {
        const Type& type = *image().types().type_of(parameter);
        const auto own = own_attribute(parameter, DW_AT_location);
        const auto first =
            !own             ? std::nullopt
            : is_block(*own) ? block_of(*own)
                             : location_at(function_.unit, parameter, *own, {function_.entry(), 0});
        // It shifts that of a narrow parameter as if the rest of its register were extended.
        if (first && sole_register(*first) == number && type.is_scalar())
            return expr::extend(register_on_entry(number), type.size * 8, type.is_signed);
        may_be_passed |= !first || !type.is_scalar() || type.size > sizeof(u64);
    }
    if (!may_be_passed)
        throw ValueUnavailable(Reason::EntryValueGone);
    return register_on_entry(number);
}

Expr Frame::register_on_entry(u64 number) {
    Expr now = register_value(number);
    const auto at = function_.flow().index_of(position().address);
    if (at && function_.flow().keeps_register(static_cast<u32>(number), *at))
        return now;
    // A loop back to the entry would run the keeper again, with a changed register.
    if (const auto entry = function_.flow().index_of(function_.entry());
        may_keep_ && entry && function_.flow().complete() && !function_.flow().is_join(*entry))
        if (Expr kept = kept_from({{function_.entry(), now}}))
            return kept;
    return value_from_callers(
        [&](Die parameter) {
            const auto location = own_attribute(parameter, DW_AT_location);
            return location && sole_register(block_of(*location)) == number;
        },
        Reason::EntryValueGone);
}

Expr Frame::parameter_value(u64 unit_offset) {
    const void* wanted = origin_of(die_in_unit(unit_offset)).addr;
    return value_from_callers(
        [&](Die parameter) {
            const auto named = reference_of(parameter, DW_AT_call_parameter);
            return origin_of(named.value_or(parameter)).addr == wanted;
        },
        Reason::ParameterDropped);
}

} // namespace probec
