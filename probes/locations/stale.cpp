#include "probes/locations/stale.h"

#include "probes/locations/assignments.h"
#include "probes/locations/borrowed_values.h"
#include "probes/locations/late_bindings.h"
#include "probes/locations/stale_by_source.h"
#include "probes/locations/unmasked_bitfields.h"
#include "probes/sites/dropped_stores.h"
#include "probes/sites/entry_markers.h"
#include "probes/sites/function_source.h"
#include "probes/sites/source_routes.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace probec {
namespace {

// GCC notes that a double-width result is in a pair of registers, and not that whatever was in the
// second of those is gone.
bool is_overwritten(const DescribedVariable& described) {
    const Function& function = *described.marker.function;
    const Flow& flow = function.flow();
    return std::ranges::any_of(described.ranges, [&](const LocationRange& range) {
        if (!register_of(range) ||
            register_of(range) != function.image.arch().upper_product_register)
            return false;
        for (auto at = flow.index_of(range.begin.address).value_or(~Flow::Index{0});
             at < flow.instructions().size() && range.contains({flow.instructions()[at].end(), 0});
             at++)
            if (flow.effects(at).is_wide_product && at != described.at &&
                flow.dominates(at, described.at))
                return true;
        return false;
    });
}

// In the rest of the marker's block, before any call.
bool is_stored_next(const DescribedVariable& described, const Slot& slot) {
    const Flow& flow = described.marker.function->flow();
    for (const Flow::Index at : flow.rest_of_block(described.at)) {
        if (slot.is_stored_by(flow.effects(at)))
            return true;
        if (flow.instructions()[at].kind == Instruction::Kind::Call ||
            (flow.effects(at).writes >> slot.base & 1) != 0)
            break;
    }
    return false;
}

// GCC describes a variable as the member that it was read from, even after it has dropped a store
// to that member because another follows.
bool reads_dead_memory(const DescribedVariable& described) {
    const LocationRange* range = described.range_at_marker();
    return described.slot && range != nullptr && range->expression[0] != DW_OP_fbreg &&
           !described.is_on_stack(*described.slot) && is_stored_next(described, *described.slot);
}

// The member or the global of which the variable is a copy, by its argument or its only assignment.
std::optional<Lvalue> memory_copied_by(const Function& function, size_t instance, Die variable) {
    const bool is_passed = instance != 0 && tag_of(variable) == DW_TAG_formal_parameter;
    const size_t owner = is_passed ? function.instances[instance].parent : instance;
    const auto source = FunctionSource::of(function, owner);
    if (!source)
        return std::nullopt;
    Tokens value = is_passed ? argument_for(function, instance, variable) : Tokens{};
    if (const auto all =
            is_passed ? std::vector<Assigning>{} : assignments_of(*source, name_of(variable));
        all.size() == 1)
        value = operands_of(all[0].clause.first(all[0].clause.size() - 1), "=").back();
    if (value.size() > 2 && is_one_of(value[value.size() - 2].text, {"->", "."}))
        return Lvalue{Lvalue::Kind::Member, value.back().text};
    if (value.size() != 1)
        return std::nullopt;
    // A local is followed only to a parameter, so that this ends.
    if (const auto other = variable_named(function, owner, value))
        return is_passed || (owner != 0 && tag_of(*other) == DW_TAG_formal_parameter)
                   ? memory_copied_by(function, owner, *other)
                   : std::nullopt;
    return source->may_be_global(value[0])
               ? std::optional(Lvalue{Lvalue::Kind::Variable, value[0].text})
               : std::nullopt;
}

// It does so too if the store that the variable got its value from was dropped, or is put off.
bool reads_unstored_member(const DescribedVariable& described) {
    const Candidate& marker = described.marker;
    const Piece& piece = described.piece;
    const u64 size = marker.function->image.types().type_of(described.variable)->size;
    const Expr load = piece.kind == Piece::Kind::Memory && size <= 8
                          ? expr::load(piece.expression, size, piece.space)
                          : without_extension(piece.expression);
    const auto copied = load->op == Op::Load ? memory_copied_by(*marker.function, marker.instance,
                                                                described.variable)
                                             : std::nullopt;
    return copied && copied->kind == Lvalue::Kind::Member && may_lack_store(marker, *copied, load);
}

// Where one path has stored a parameter and another has not, GCC may describe a copy of that memory
// as the parameter on both.
bool is_stored_value_of_one_path(const DescribedVariable& described) {
    const Candidate& marker = described.marker;
    const LocationRange* range = described.range_at_marker();
    return range != nullptr && begins_with_entry_value(*range) &&
           described.piece.kind == Piece::Kind::Value &&
           !uses(described.piece.expression, Op::Load) &&
           memory_copied_by(*marker.function, marker.instance, described.variable);
}

// A formula may read a stack slot to which its operand has yet to be spilled. So may the variable
// be in one, if the first store to it has been scheduled late.
bool reads_later_spill(const DescribedVariable& described) {
    const Arch& arch = described.marker.function->image.arch();
    const Flow& flow = described.marker.function->flow();
    if (const auto& slot = described.slot)
        return described.is_on_stack(*slot) && tag_of(described.variable) == DW_TAG_variable &&
               !described.ranges.empty() && is_stored_next(described, *slot) &&
               flow.is_reached_without(described.at, [&](Flow::Index at) {
                   return at != described.at &&
                          (slot->is_stored_by(flow.effects(at)) ||
                           flow.instructions()[at].kind == Instruction::Kind::Call);
               });
    const auto reads_one = [&](const auto& self, const Expr& tree) -> bool {
        const auto slot = slot_of({.kind = Piece::Kind::Value, .expression = tree}, arch);
        if (!slot)
            return std::ranges::any_of(tree->operands,
                                       [&](const Expr& part) { return self(self, part); });
        return described.is_on_stack(*slot) && is_stored_next(described, *slot);
    };
    return described.piece.kind == Piece::Kind::Value &&
           reads_one(reads_one, described.piece.expression);
}

// An instruction of an inlined call can be scheduled before its marker, and the parameter's
// location then begins after the product has overwritten it.
bool is_overwritten_by_call(const Candidate& marker, Flow::Index site, const Piece& piece) {
    const Function& function = *marker.function;
    const Flow& flow = function.flow();
    if (piece.expression->op != Op::Register || piece.expression->value >= 64)
        return false;
    const u64 own = u64{1} << piece.expression->value;
    const u64 general = (u64{1} << function.image.arch().program_counter) - 1;
    for (Flow::Index at = site, start = flow.basic_block_start(at); at-- > start;)
        if (const u64 written = flow.effects(at).writes; (written & own) != 0)
            return written != ~u64{0} && std::popcount(written & general) > 1 &&
                   (flow.effects(at).reads & own) != 0 &&
                   (marker.kind == Candidate::Kind::InlinedEntry ||
                    flow.effects(at).is_wide_product) &&
                   covers(function.ranges(marker.instance), flow.instructions()[at].address);
    return false;
}

// Copies of a call that were specialised for a constant and merged again keep that of one. The
// entry is then unsure, but a later line may not be.
bool is_from_merged_copy(const Candidate& marker, Flow::Index site, const Piece& piece) {
    const Function& function = *marker.function;
    if (marker.kind != Candidate::Kind::Statement || !constant_of(piece.expression) ||
        entry_markers(function, marker.instance).size() < 2)
        return false;
    return std::ranges::any_of(entry_candidates(function, marker.instance),
                               [&](const Candidate& entry) {
                                   const auto at = function.flow().index_of(entry.position.address);
                                   return entry.doubt && entry.arrival >= Arrival::InMergedCode &&
                                          at && function.flow().dominates(*at, site);
                               });
}

// A parameter is bound to its argument, and so is wrong wherever that is.
bool copies_stale_argument(const DescribedVariable& described) {
    const Candidate& marker = described.marker;
    const Function& function = *marker.function;
    const LocationRange* own = described.range_at_marker();
    if (marker.instance == 0 || tag_of(described.variable) != DW_TAG_formal_parameter ||
        own == nullptr)
        return false;
    const Instance& call = function.instances[marker.instance];
    const LineAndColumn place = function.unit.call_of(call.die);
    Candidate statement = marker;
    statement.kind = Candidate::Kind::Statement;
    statement.instance = call.parent;
    statement.line = place.line;
    const Tokens argument = argument_for(function, marker.instance, described.variable);
    const auto source =
        argument.size() == 1 ? FunctionSource::of(function, call.parent) : std::nullopt;
    // The statement is under way, so an assignment of its own is still to come.
    const auto is_own = [&](const Assigning& one) { return is_part_of(argument[0], one.clause); };
    return source && std::ranges::none_of(assignments_of(*source, argument[0].text), is_own) &&
           std::ranges::any_of(function.variables_of(call.parent), [&](Die other) {
               if (argument[0] != name_of(other))
                   return false;
               const DescribedVariable original{statement, described.at, other, described.piece};
               const LocationRange* range = original.range_at_marker();
               return range != nullptr && std::ranges::equal(range->expression, own->expression)
                          ? staleness_by_source(original) || copies_stale_argument(original)
                          : may_have_borrowed_value(original, *source,
                                                    assignments_of(*source, argument[0].text));
           });
}

// Where other paths join a call's entry, its variables are described as the path that falls through
// has them. That description lasts beyond the markers that are unsure.
bool is_bound_at_shared_entry(const DescribedVariable& described) {
    const Candidate& marker = described.marker;
    const LocationRange* range = described.range_at_marker();
    return range != nullptr && !marker.doubt && marker.instance != 0 &&
           marker.kind == Candidate::Kind::Statement &&
           std::ranges::any_of(entry_candidates(*marker.function, marker.instance),
                               [&](const Candidate& entry) {
                                   return entry.doubt == Reason::SharedAddress &&
                                          entry.position.address == range->begin.address;
                               });
}

} // namespace

bool has_doubtful_constant(const Candidate& site, Die variable) {
    const Function& function = *site.function;
    if (!has_own(variable, DW_AT_const_value) || !function.unit.by_gcc)
        return false;
    const auto source = FunctionSource::of(function, site.instance);
    if (!source)
        return site.kind == Candidate::Kind::Entry && function.symbol() != nullptr &&
               std::strstr(function.symbol()->name, ".constprop") == nullptr;
    if (tag_of(variable) == DW_TAG_formal_parameter)
        return source->may_assign(name_of(variable));
    const std::vector<Assigning> all = assignments_of(*source, name_of(variable));
    return std::ranges::any_of(all, [&](const Assigning& one) {
        return one.is_update || (all.size() > 1 && (!one.literal || one.literal != all[0].literal));
    });
}

Reason staleness(const Candidate& marker, Die variable, const Storage& storage) {
    const Function& function = *marker.function;
    if (!marker.is_marker() || !function.is_optimised() || storage.size() != 1 ||
        !storage[0].expression)
        return {};
    const auto at = function.flow().index_of(marker.position.address);
    if (!at)
        return {};
    if (marker.instance != 0 && tag_of(variable) == DW_TAG_formal_parameter &&
        (is_overwritten_by_call(marker, *at, storage[0]) ||
         is_from_merged_copy(marker, *at, storage[0])))
        return Reason::PerhapsChanged;
    if (!function.unit.has_markers || !function.image.types().type_of(variable)->is_scalar())
        return {};
    const DescribedVariable described{marker, *at, variable, storage[0]};
    if (is_overwritten(described) || reads_dead_memory(described) || reads_later_spill(described) ||
        reads_unstored_member(described) || is_stored_value_of_one_path(described) ||
        is_bound_at_shared_entry(described) || is_in_register_of_result(described) ||
        is_in_register_of_update(described))
        return Reason::PerhapsChanged;
    if (may_read_unmasked_bitfield(described))
        return Reason::UnmaskedBitfield;
    if (is_bound_late(function, marker.instance, variable, marker.position))
        return Reason::LocationReused;
    if (copies_stale_argument(described) || has_doubtful_constant(marker, variable))
        return Reason::PerhapsChanged;
    return marker.kind == Candidate::Kind::Statement ? staleness_by_source(described) : Reason{};
}

} // namespace probec
