#include "probes/locations/late_bindings.h"

#include "probes/code/symbolic.h"
#include "probes/locations/described.h"
#include "probes/locations/frame.h"
#include "probes/sites/entry_markers.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

// How far before a binding the instructions of its own statement are looked for.
constexpr size_t most_earlier_instructions = 48;

class Binding {
public:
    Binding(const Function& function, size_t instance, Die variable, const LocationRange& range,
            Flow::Index at)
        : function_(function), flow_(function.flow()), instance_(instance), variable_(variable),
          range_(range), at_(at) {}

    [[nodiscard]] bool is_late() const {
        const Storage storage = Frame(function_, range_.begin).locate_local(variable_);
        if (storage.size() != 1 || !storage[0].expression)
            return false;
        const Piece& piece = storage[0];
        const Arch& arch = function_.image.arch();
        if (const auto slot = slot_of(piece, arch);
            slot && function_.flow().is_stack_base(slot->base))
            return is_before_spill(*slot);
        const u64 registers = registers_in(piece.expression) &
                              ~(u64{1} << arch.stack_pointer | u64{1} << arch.program_counter);
        if (is_of_argument())
            return is_changed_by_callee(registers) || holds_next_turns_value();
        return piece.kind == Piece::Kind::Value &&
               without_extension(piece.expression)->op != Op::Register &&
               is_changed_by_own_statement(registers);
    }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }

    [[nodiscard]] bool has_entry(u64 address, u64 last_view = Position::last_view) const {
        return std::ranges::any_of(
            entry_markers(function_, instance_), [&](const EntryMarker& one) {
                return one.position.address == address && one.position.view <= last_view &&
                       one.instance.value_or(instance_) == instance_;
            });
    }

    [[nodiscard]] bool is_of_argument() const {
        return instance_ != 0 && tag_of(variable_) == DW_TAG_formal_parameter &&
               has_entry(range_.begin.address) &&
               std::ranges::none_of(function_.rows_at(range_.begin.address), [&](const Row& row) {
                   return row.is_statement && row.view + 1 < range_.begin.view &&
                          has_entry(row.address, row.view);
               });
    }

    // The first store to the slot in the block ends the location.
    [[nodiscard]] bool is_before_spill(const Slot& slot) const {
        for (const Flow::Index at : flow_.rest_of_block(flow_.basic_block_start(at_)))
            if (slot.is_stored_by(flow_.effects(at)))
                return at >= at_ && flow_.instructions()[at].end() == range_.end.address;
        return false;
    }

    // Whether an instruction for which `holds` is true last computed one of the registers from
    // its earlier value, on some path.
    [[nodiscard]] bool is_changed_in_place(u64 registers,
                                           const std::function<bool(Flow::Index)>& holds) const {
        bool is_changed = false;
        for (u32 number = 0; number < 64; number++) {
            if ((registers >> number & 1) == 0)
                continue;
            size_t left = most_earlier_instructions;
            flow_.walk_back(at_, [&](Flow::Index at) {
                if (is_changed || left == 0)
                    return false;
                left--;
                const Effects& effects = flow_.effects(at);
                if ((effects.writes >> number & 1) == 0)
                    return true;
                is_changed = (effects.reads >> number & 1) != 0 &&
                             flow_.instructions()[at].kind == Instruction::Kind::Plain &&
                             holds(at) && !only_extends(at, number);
                return false;
            });
        }
        return is_changed;
    }

    [[nodiscard]] bool only_extends(Flow::Index at, u32 number) const {
        const Expr value = InstructionStep(function_, at).before(expr::reg(number));
        return value && (without_extension(value)->op == Op::Register || constant_of(value));
    }

    // The call's code cannot compute its arguments.
    [[nodiscard]] bool is_changed_by_callee(u64 registers) const {
        return is_changed_in_place(registers, [&](Flow::Index at) {
            return covers(function_.ranges(instance_), address_of(at)) &&
                   flow_.is_reached_without(
                       at, [&](Flow::Index one) { return has_entry(address_of(one)); }) &&
                   !has_entry(address_of(at));
        });
    }

    // The formula would then repeat a step that has been taken.
    [[nodiscard]] bool is_changed_by_own_statement(u64 registers) const {
        const Row* marker = nullptr;
        const std::vector<u32>& files = files_of(function_, instance_);
        for (const Row& row : function_.rows_at(range_.begin.address))
            if (row.is_statement && row.view < range_.begin.view &&
                std::ranges::count(files, row.file) != 0)
                marker = &row;
        const auto has_marker = [&](Flow::Index at) {
            return std::ranges::any_of(function_.rows_at(address_of(at)), [&](const Row& row) {
                return row.is_statement && row.line == marker->line && row.file == marker->file;
            });
        };
        return marker != nullptr && is_changed_in_place(registers, [&](Flow::Index at) {
                   return is_of_line(at, *marker) && !has_marker(at) &&
                          flow_.is_reached_without(at, has_marker);
               });
    }

    [[nodiscard]] bool is_of_line(Flow::Index at, const Row& marker) const {
        const InstancePlace* place = function_.place_in(instance_, at);
        return place != nullptr && place->source.line == marker.line;
    }

    // In `next = item->next; release(item);`, both can get the register that the loop carries. The
    // sign is that a variable which the argument does not name has been put there in this turn.
    [[nodiscard]] bool holds_next_turns_value() const {
        const auto number = register_of(range_);
        const size_t caller = function_.instances[instance_].parent;
        const Tokens argument = number && is_carried_and_replaced(*number)
                                    ? argument_for(function_, instance_, variable_)
                                    : Tokens{};
        if (argument.empty())
            return false;
        bool has_holder = false;
        for (const Die other : function_.variables_of(caller))
            for (const LocationRange& range : location_ranges(function_, other))
                if (range.contains(range_.begin) && register_of(range) == number) {
                    if (std::ranges::count(argument, name_of(other), &Token::text) != 0)
                        return false;
                    has_holder = true;
                }
        return has_holder;
    }

    // Whether every path has written the register since the head of a loop, where it was in use.
    [[nodiscard]] bool is_carried_and_replaced(u32 number) const {
        bool is_replaced = false;
        bool is_read_first = false;
        for (Flow::Index at = at_; flow_.dominator_of(at) != at;) {
            at = flow_.dominator_of(at);
            const Effects& effects = flow_.effects(at);
            if ((effects.writes >> number & 1) != 0) {
                is_replaced = true;
                is_read_first = false;
            }
            is_read_first |= is_replaced && (effects.reads >> number & 1) != 0;
            if (std::ranges::any_of(flow_.predecessors(at),
                                    [&](Flow::Index from) { return flow_.dominates(at, from); }))
                return is_read_first && flow_.leads_to(at_, at);
        }
        return false;
    }

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    Die variable_;
    const LocationRange& range_;
    Flow::Index at_;
};

} // namespace

bool is_bound_late(const Function& function, size_t instance, Die variable, Position position) {
    const Flow& flow = function.flow();
    const auto site = flow.index_of(position.address);
    const std::vector<LocationRange> ranges = location_ranges(function, variable);
    bool is_late = false;
    // A range that only follows the value begins between two instructions, before any row.
    const auto is_bound_earlier = [&](Flow::Index at, u64 view) {
        const u64 address = flow.instructions()[at].address;
        const LocationRange* range = range_at(ranges, {address, view});
        if (is_late || range == nullptr)
            return false;
        if (range->begin.address != address ||
            (range->begin.view == 0 &&
             std::ranges::any_of(flow.predecessors(at), [&](Flow::Index from) {
                 return range_at(ranges, {flow.instructions()[from].address}) != nullptr;
             })))
            return true;
        is_late = Binding(function, instance, variable, *range, at).is_late();
        return false;
    };
    if (function.unit.has_markers && site && flow.is_reachable(*site) &&
        is_bound_earlier(*site, position.view))
        flow.walk_back(*site,
                       [&](Flow::Index at) { return is_bound_earlier(at, Position::last_view); });
    return is_late;
}

} // namespace probec
