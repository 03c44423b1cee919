#include "probes/locations/stale_by_source.h"

#include "probes/code/pointer_types.h"
#include "probes/code/symbolic.h"
#include "probes/locations/assignment_check.h"
#include "probes/locations/borrowed_values.h"
#include "probes/locations/dead_variables.h"
#include "probes/locations/missed_assignments.h"

#include <bit>

namespace probec {
namespace {

// Finds the locations that hold what the variable does not have yet, or never has.
class OtherValueCheck : AssignmentCheck {
public:
    using AssignmentCheck::AssignmentCheck;

    [[nodiscard]] bool finds_one() const {
        return is_result_for_another() ||
               (!assignments_.empty() &&
                (is_after_own_assignment() || is_updated_early() || repeats_update_of_slot() ||
                 is_stored_later() || repeats_old_formula() || undoes_update() ||
                 keeps_value_before_update() || steps_without_assignment() ||
                 steps_with_counter() || is_bound_before_its_update() ||
                 is_bound_by_other_statement() || is_loaded_from_elsewhere() ||
                 is_constant_of_one_path() || is_assigned_by_twin()));
    }

private:
    [[nodiscard]] const Row* first_marker(const Assigning& one, Flow::Index first,
                                          Flow::Index last) const {
        for (Flow::Index at = first; at <= last; at++)
            for (const Row& row : function_.rows_at(address_of(at)))
                if (row.is_statement && one.has(row) && std::ranges::count(files_, row.file) != 0)
                    return &row;
        return nullptr;
    }

    // A range that begins at an aligned label has the address of the padding.
    [[nodiscard]] Flow::Index start_of(const LocationRange& range) const {
        Flow::Index at = flow_.index_of(range.begin.address).value_or(at_);
        while (at != at_ && at + 1 < flow_.instructions().size() &&
               flow_.instructions()[at].kind == Instruction::Kind::Padding)
            at++;
        return at;
    }

    // The instruction that last wrote a register of `expression`, if only one path leads from it to
    // the site, and `ends_search` holds for none after it.
    [[nodiscard]] std::optional<Flow::Index>
    last_write(const Expr& expression, const std::function<bool(Flow::Index)>& ends_search) const {
        for (Flow::Index at = at_; flow_.predecessors(at).size() == 1 && !ends_search(at);) {
            at = flow_.predecessors(at)[0];
            if ((flow_.effects(at).writes & registers_in(expression)) != 0)
                return at;
            if (at == at_)
                break;
        }
        return std::nullopt;
    }

    // Whether an earlier range has the same formula, though its register has been stepped since,
    // and the variable has not been assigned.
    [[nodiscard]] bool repeats_old_formula() const {
        const LocationRange* range = described_.range_at_marker();
        const Expr bare = without_extension(piece_.expression);
        if (range == nullptr || piece_.kind != Piece::Kind::Value || bare->op != Op::Add ||
            uses(bare, Op::Load))
            return false;
        const auto assigns = [&](Flow::Index at) {
            return std::ranges::any_of(assignments_, [&](const Assigning& one) {
                return first_marker(one, at, at) != nullptr;
            });
        };
        const auto write = last_write(bare, assigns);
        if (!write)
            return false;
        const Effects effects = flow_.effects(*write);
        return (effects.writes & effects.reads & registers_in(bare)) != 0 &&
               std::ranges::any_of(described_.ranges, [&](const LocationRange& earlier) {
                   return &earlier != range && earlier.contains({address_of(*write)}) &&
                          std::ranges::equal(earlier.expression, range->expression);
               });
    }

    // Whether the variable was in a register at an update's marker, and is now described as what
    // that register held before the update stepped it. So it is after `while (count--)`.
    [[nodiscard]] bool undoes_update() const {
        const Expr bare = without_extension(piece_.expression);
        if (piece_.kind != Piece::Kind::Value || bare->op != Op::Add ||
            bare->operands[0]->op != Op::Register || !constant_of(bare->operands[1]))
            return false;
        const auto write = last_write(bare, [](Flow::Index) { return false; });
        const Assigning* update = write ? assignment_at(*write) : nullptr;
        const Row* own = write && update != nullptr && update->is_update
                             ? first_marker(*update, flow_.basic_block_start(*write), *write)
                             : nullptr;
        return own != nullptr && own->line != marker_.line &&
               std::ranges::any_of(described_.ranges, [&](const LocationRange& range) {
                   return range.contains(own->position()) &&
                          register_of(range) == bare->operands[0]->value;
               });
    }

    // Whether an assignment's own instruction has changed the variable's register, and the variable
    // is described as where else the old value is. GCC drops a binding that another follows at
    // once.
    [[nodiscard]] bool keeps_value_before_update() const {
        const LocationRange* range = described_.range_at_marker();
        const auto start = range != nullptr ? flow_.index_of(range->begin.address) : std::nullopt;
        if (!start || range->begin.view != 0 || range->begin.address != marker_.position.address ||
            flow_.predecessors(*start) != std::vector{*start - 1} ||
            range->end.address != range->begin.address)
            return false;
        const Assigning* one = assignment_at(*start - 1);
        const u64 written = flow_.effects(*start - 1).writes;
        return one != nullptr && one->clause.back().line < marker_.line &&
               (written & registers_in(piece_.expression)) == 0 &&
               std::ranges::any_of(
                   described_.ranges,
                   [&](const LocationRange& before) {
                       return before.end == range->begin &&
                              (written >> register_of(before).value_or(63) & 1) != 0;
                   });
    }

    // As when a for loop has only the marker of its test left.
    [[nodiscard]] bool is_after_own_assignment() const {
        return std::ranges::any_of(
            function_.rows_at(marker_.position.address), [&](const Row& row) {
                return row.position() == marker_.position &&
                       std::ranges::any_of(assignments_, [&](const Assigning& one) {
                           return one.clause[0] == "for" && one.clause.back().line == row.line &&
                                  one.clause.back().column < row.column;
                       });
            });
    }

    // Whether the variable's register was last worked on by a statement that reads the variable
    // to assign another.
    [[nodiscard]] bool is_result_for_another() const {
        const std::string_view name = name_of(described_.variable);
        const Expr bare = without_extension(piece_.expression);
        if (piece_.kind != Piece::Kind::Value || bare->op != Op::Register)
            return false;
        for (Flow::Index at = at_, start = flow_.basic_block_start(at_); at-- > start;) {
            const Effects effects = flow_.effects(at);
            if ((effects.writes & registers_in(bare)) == 0)
                continue;
            const std::vector<InstancePlace>& places = function_.places_of(at);
            const Token* token = !places.empty() && places[0].instance == marker_.instance
                                     ? source_.token_at(places[0].source)
                                     : nullptr;
            const Tokens statement =
                token != nullptr ? source_.region_of(*token).statement : Tokens{};
            return statement.size() > 4 && statement[1] == "=" &&
                   (effects.reads & registers_in(bare)) != 0 && std::popcount(effects.reads) > 1 &&
                   statement.back().line < marker_.line &&
                   std::ranges::count(statement, name, &Token::text) != 0 &&
                   !source_.may_assign(name, statement[0].line, marker_.line);
        }
        return false;
    }

    // If an update's instruction is scheduled before its marker, GCC may say that its result is the
    // old value, and then make the update again for the new one. It does the same if it moves the
    // updates of a loop's turns, as one, to after the loop.
    [[nodiscard]] bool is_updated_early() const {
        const Expr bare = without_extension(piece_.expression);
        const Flow::Index start = flow_.basic_block_start(at_);
        for (Flow::Index at = start; at < at_ && piece_.kind == Piece::Kind::Value; at++) {
            const Assigning* update = assignment_at(at);
            const Effects effects = flow_.effects(at);
            if (update == nullptr || !update->is_update ||
                (effects.writes & effects.reads & registers_in(bare)) == 0)
                continue;
            const Row* own = first_marker(*update, start, at_);
            if (own == nullptr && std::popcount(registers_in(bare)) > 1)
                return true;
            if (own != nullptr && own->address > address_of(at))
                return (own->position() < marker_.position) != (bare->op == Op::Register);
        }
        return false;
    }

    // The same if the variable is spilled, and the instruction updates it in its stack slot.
    [[nodiscard]] bool repeats_update_of_slot() const {
        const Arch& arch = function_.image.arch();
        const auto is_updated = [&](const Expr& load) {
            const auto slot = slot_of({.kind = Piece::Kind::Value, .expression = load}, arch);
            bool found = false;
            if (slot && described_.is_on_stack(*slot))
                flow_.walk_back(at_, [&](Flow::Index at) {
                    const bool is_last_store = slot->is_stored_by(flow_.effects(at));
                    found |= is_last_store && flow_.effects(at).load_base == slot->base &&
                             assignment_at(at) != nullptr;
                    return !is_last_store && !found;
                });
            return found;
        };
        return !described_.slot && piece_.kind == Piece::Kind::Value &&
               std::ranges::any_of(loads_in(piece_.expression), is_updated);
    }

    // Whether the store that puts an earlier line's value in the variable's slot is still to come.
    [[nodiscard]] bool is_stored_later() const {
        return std::ranges::any_of(flow_.rest_of_block(at_), [&](Flow::Index at) {
            const Assigning* one = stores_to_slot(at) ? assignment_at(at) : nullptr;
            const Row* own = one != nullptr ? first_marker(*one, at_, at) : nullptr;
            return one != nullptr && one->clause.back().line < marker_.line &&
                   (own == nullptr || own->position() < marker_.position);
        });
    }

    // Whether the description goes from a register to the same register with another offset, though
    // neither it nor the variable is written. GCC moves the update of a loop's counter so, out of
    // a block that has nothing else left.
    [[nodiscard]] bool steps_without_assignment() const {
        const LocationRange* range = described_.range_at_marker();
        const auto own = range != nullptr ? register_and_offset_of(*range) : std::nullopt;
        if (!own)
            return false;
        bool has_stepped = false;
        const auto keeps_description = [&](Flow::Index at) {
            const LocationRange* earlier = range_at(described_.ranges, {address_of(at)});
            const auto other = earlier != nullptr ? register_and_offset_of(*earlier) : std::nullopt;
            if (!other || other->first != own->first ||
                (flow_.effects(at).writes >> own->first & 1) != 0)
                return false;
            has_stepped |= other != own;
            return !has_stepped;
        };
        walk_back(
            at_, marker_.position.view, keeps_description,
            [](const Assigning& /*one*/, const Row& /*row*/, Flow::Index /*at*/) { return false; });
        return has_stepped;
    }

    // A variable that begins a loop with the counter's value may be described as the counter. Its
    // description then steps, though the source never updates it.
    [[nodiscard]] bool steps_with_counter() const {
        const LocationRange* range = described_.range_at_marker();
        const auto own = range != nullptr ? register_and_offset_of(*range) : std::nullopt;
        const auto steps = [&](const LocationRange& before, const LocationRange& after) {
            const auto old = register_and_offset_of(before);
            const auto stepped = register_and_offset_of(after);
            if (!own || !old || !stepped || old == stepped || old->first != own->first ||
                stepped->first != own->first || before.end != after.begin ||
                !before.contains({after.begin.address, after.begin.view - 1}))
                return false;
            const Flow::Index at = start_of(after);
            return flow_.leads_to(at, at) && flow_.leads_to(at, at_) &&
                   std::ranges::none_of(assignments_, [&](const Assigning& one) {
                       return first_marker(one, flow_.basic_block_start(at), at) != nullptr;
                   });
        };
        return std::ranges::none_of(assignments_, &Assigning::is_update) &&
               std::ranges::adjacent_find(described_.ranges, steps) != described_.ranges.end();
    }

    // GCC may bind `i++` where it first computes `i + 1`. The value then differs from what the same
    // registers held for the variable a few instructions before, with no assignment's marker since.
    [[nodiscard]] bool is_bound_before_its_update() const {
        constexpr int furthest = 32;
        const LocationRange* range = described_.range_at_marker();
        const auto own = range != nullptr ? register_and_offset_of(*range) : std::nullopt;
        auto [number, offset] = own.value_or(std::pair<u32, i64>{});
        Flow::Index at = at_;
        for (int step = 0; own && step < furthest && flow_.predecessors(at).size() == 1; step++) {
            if (std::ranges::any_of(assignments_, [&](const Assigning& one) {
                    const Row* row = first_marker(one, at, at);
                    return row != nullptr && (at != at_ || row->position() < marker_.position);
                }))
                return false;
            at = flow_.predecessors(at)[0];
            const Expr source = InstructionStep(function_, at).before(expr::reg(number));
            const auto moved =
                source ? register_and_offset(without_extension(source)) : std::nullopt;
            if (!moved)
                return false;
            number = moved->first;
            offset += static_cast<i32>(moved->second);
            const LocationRange* earlier = range_at(described_.ranges, {address_of(at)});
            if (const auto then =
                    earlier != nullptr ? register_and_offset_of(*earlier) : std::nullopt;
                then && then->first == number && then->second != offset)
                return true;
        }
        return false;
    }

    // When GCC copies the start of a loop's turn, it may put the binding of the next `i++` there.
    // The description then changes between two instructions, after a statement that leaves `i`
    // alone.
    [[nodiscard]] bool is_bound_by_other_statement() const {
        Flow::Index first = at_;
        while (flow_.predecessors(first) == std::vector{first - 1})
            first--;
        const u64 start = address_of(first);
        const LocationRange* range = described_.range_at_marker();
        const auto before = [&](const LocationRange& later) {
            const auto found =
                std::ranges::find(described_.ranges, later.begin, &LocationRange::end);
            return found != described_.ranges.end() && found->begin < later.begin ? &*found
                                                                                  : nullptr;
        };
        while (range != nullptr && range->begin.view == 0 && range->begin.address > start)
            range = before(*range);
        // With no location before, it may be a late binding of an earlier statement.
        const auto may_be_bound = [&](const Assigning& one) {
            return one.is_update && (before(*range) != nullptr ||
                                     source_.region_of(one.clause[0]).statement.empty());
        };
        if (range == nullptr || range->begin.address < start ||
            std::ranges::none_of(assignments_, may_be_bound))
            return false;
        const std::string_view name = name_of(described_.variable);
        for (const Row& row : function_.rows_at(range->begin.address) | std::views::reverse)
            if (row.is_statement && row.view < range->begin.view)
                return source_.has_marker(marker_.instance, row) && row.line < marker_.line &&
                       row.line > source_.first_line() &&
                       !source_.may_assign(name, row.line, marker_.line - 1) &&
                       std::ranges::none_of(assignments_, [&](const Assigning& one) {
                           return first_marker(one, flow_.index_of(row.address).value_or(at_),
                                               at_) != nullptr &&
                                  one.clause[0].line != marker_.line;
                       });
        return false;
    }

    // Copies of a block that were specialised for a constant and merged again keep that of one. The
    // constant then appears at a join, with no assignment there.
    [[nodiscard]] bool is_constant_of_one_path() const {
        const LocationRange* range = described_.range_at_marker();
        if (range == nullptr || piece_.kind != Piece::Kind::Value ||
            !constant_of(piece_.expression))
            return false;
        const Flow::Index at = start_of(*range);
        const auto jumps_with_other = [&](Flow::Index from) {
            const LocationRange* before = range_at(described_.ranges, {address_of(from)});
            return from + 1 != at && (before == nullptr ||
                                      !std::ranges::equal(before->expression, range->expression));
        };
        return flow_.predecessors(at).size() > 1 &&
               std::ranges::any_of(flow_.predecessors(at), jumps_with_other) &&
               std::ranges::none_of(assignments_, [&](const Assigning& one) {
                   const Row* row = first_marker(one, at, at);
                   return row != nullptr && (at != at_ || row->position() < marker_.position);
               });
    }

    // What both branches of a test assign is computed before it, and may be bound there too.
    [[nodiscard]] bool is_assigned_by_twin() const {
        const Expr bare = without_extension(piece_.expression);
        const auto write = piece_.kind == Piece::Kind::Value && bare->op == Op::Register
                               ? last_write(bare, [](Flow::Index) { return false; })
                               : std::nullopt;
        const Assigning* twin = write ? assignment_at(*write) : nullptr;
        const Tokens own = source_.statement_at(marker_.line);
        return twin != nullptr && twin->clause.data() != own.data() &&
               std::ranges::equal(twin->clause, own) &&
               source_.region_of(own[0]).id != source_.region_of(twin->clause[0]).id &&
               std::ranges::none_of(function_.rows(), [&](const Row& row) {
                   const auto at = row.is_statement && twin->has(row) ? flow_.index_of(row.address)
                                                                      : std::nullopt;
                   return at && flow_.dominates(*at, at_);
               });
    }

    // For `x = *p++`, GCC 16 may step the pointer before the load, and still describe x as `*p`.
    [[nodiscard]] bool is_loaded_from_elsewhere() const {
        const LocationRange* range = described_.range_at_marker();
        const std::optional<Slot>& slot = described_.slot;
        if (!slot || range == nullptr || described_.is_on_stack(*slot))
            return false;
        for (const Assigning& one : assignments_)
            if (std::ranges::any_of(one.clause, is_step))
                for (auto [own, end] = function_.instructions_of(marker_.instance)
                                           .equal_range(one.clause[0].line);
                     own != end; ++own)
                    if (const Effects effects = flow_.effects(own->second);
                        range->contains({address_of(own->second)}) &&
                        effects.load_base == slot->base && effects.refers_to != slot->offset)
                        return true;
        return false;
    }
};

} // namespace

Reason staleness_by_source(const DescribedVariable& described) {
    const auto source = FunctionSource::of(*described.marker.function, described.marker.instance);
    if (!source)
        return {};
    const std::vector<Assigning> assignments = assignments_of(*source, name_of(described.variable));
    if (OtherValueCheck(described, *source, assignments).finds_one() ||
        steps_with_copy(described, *source, assignments))
        return Reason::PerhapsChanged;
    if (const auto line = missed_assignment(described, *source, assignments))
        return {Reason::NotUpdated, std::to_string(*line)};
    if (const auto line = unmerged_assignment(described, *source, assignments))
        return {Reason::NoLongerRead, std::to_string(*line)};
    if (const auto line = unbound_assignment(described, *source, assignments))
        return {Reason::NotUpdated, std::to_string(*line)};
    return may_have_borrowed_value(described, *source, assignments) ? Reason::PerhapsChanged
                                                                    : Reason::None;
}

} // namespace probec
