#include "probes/locations/stale.h"

#include "probes/locations/assignments.h"
#include "probes/sites/entry_markers.h"

#include <algorithm>
#include <bit>
#include <ranges>

namespace probec {
namespace {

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

// Memory at a constant distance from a register.
struct Slot {
    u32 base = 0;
    u64 offset = 0;
};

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

class StaleSearch {
public:
    StaleSearch(const Candidate& marker, Flow::Index at, Die variable, const Piece& piece)
        : marker_(marker), function_(*marker.function), flow_(function_.flow()), at_(at),
          variable_(variable), piece_(piece), ranges_(location_ranges(function_.unit, variable)),
          slot_(slot_of(piece, function_.image.arch())) {}

    // GCC notes that a double-width result is in a pair of registers, and not that whatever was in
    // the second of those is gone.
    [[nodiscard]] bool is_overwritten() const {
        return std::ranges::any_of(ranges_, [&](const LocationRange& range) {
            if (!register_of(range) ||
                register_of(range) != function_.image.arch().upper_product_register)
                return false;
            for (auto at = flow_.index_of(range.begin.address).value_or(~Flow::Index{0});
                 at < flow_.instructions().size() &&
                 range.contains({flow_.instructions()[at].end(), 0});
                 at++)
                if (flow_.effects(at).is_wide_product && at != at_ && flow_.dominates(at, at_))
                    return true;
            return false;
        });
    }

    // GCC describes a variable as the member that it was read from, even after it has dropped a
    // store to that member because another follows.
    [[nodiscard]] bool reads_dead_memory() const {
        const LocationRange* range = range_at_site();
        if (!slot_ || range == nullptr || range->expression[0] == DW_OP_fbreg ||
            slot_->base == function_.image.arch().stack_pointer)
            return false;
        for (const Flow::Index at : flow_.rest_of_block(at_)) {
            if (stores_to_slot(at))
                return true;
            if (flow_.instructions()[at].kind == Instruction::Kind::Call ||
                (flow_.effects(at).writes >> slot_->base & 1) != 0)
                break;
        }
        return false;
    }

    // The rest need the source, and a statement's marker.
    [[nodiscard]] Reason by_assignments() {
        const auto source = FunctionSource::of(function_, marker_.instance);
        if (source)
            assignments_ = assignments_of(*source, name_of(variable_));
        if (source && is_result_for_another(*source))
            return Reason::PerhapsChanged;
        if (assignments_.empty())
            return {};
        files_ = files_of(function_, marker_.instance);
        if (is_after_own_assignment() || is_updated_early() || is_stored_later())
            return Reason::PerhapsChanged;
        std::optional<u64> line;
        const u64 stack = u64{1} << function_.image.arch().stack_pointer;
        if (piece_.kind == Piece::Kind::Value &&
            (constant_of(piece_.expression) ||
             (registers_in(piece_.expression) == stack && !uses(piece_.expression, Op::Load))))
            line = update_in_a_loop();
        if (!line && piece_.kind == Piece::Kind::Value && constant_of(piece_.expression))
            line = assignment_in_last_turn();
        if (!line)
            line = ranges_.empty() ? assignment_without_store() : update_without_change();
        return line ? Reason(Reason::NotUpdated, std::to_string(*line)) : Reason{};
    }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }

    [[nodiscard]] const LocationRange* range_at_site() const {
        const auto range = std::ranges::find_if(
            ranges_, [&](const LocationRange& one) { return one.contains(marker_.position); });
        return range != ranges_.end() ? &*range : nullptr;
    }

    // The assignment on the line that an instruction is from, if there is one.
    [[nodiscard]] const Assigning* assignment_at(Flow::Index at) const {
        const InstancePlace* place = function_.place_in(marker_.instance, at);
        const auto found =
            std::ranges::find(assignments_, place != nullptr ? place->source.line : 0,
                              [](const Assigning& one) { return one.clause[0].line; });
        return found != assignments_.end() ? &*found : nullptr;
    }

    [[nodiscard]] const Row* first_marker(const Assigning& one, Flow::Index first,
                                          Flow::Index last) const {
        for (Flow::Index at = first; at <= last; at++)
            for (const Row& row : function_.rows_at(address_of(at)))
                if (row.is_statement && one.has(row) && std::ranges::count(files_, row.file) != 0)
                    return &row;
        return nullptr;
    }

    [[nodiscard]] bool stores_to_slot(Flow::Index at) const {
        const Effects effects = flow_.effects(at);
        return slot_ && effects.stores && effects.store_base == slot_->base &&
               slot_->offset - effects.refers_to < effects.store_size;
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
    [[nodiscard]] bool is_result_for_another(const FunctionSource& source) const {
        const std::string_view name = name_of(variable_);
        const Expr bare = without_extension(piece_.expression);
        if (piece_.kind != Piece::Kind::Value || bare->op != Op::Register)
            return false;
        for (Flow::Index at = at_, start = flow_.basic_block_start(at_); at-- > start;) {
            const Effects effects = flow_.effects(at);
            if ((effects.writes & registers_in(bare)) == 0)
                continue;
            const std::vector<InstancePlace>& places = function_.places_of(at);
            const Token* token = !places.empty() && places[0].instance == marker_.instance
                                     ? source.token_at(places[0].source)
                                     : nullptr;
            const Tokens statement =
                token != nullptr ? source.region_of(*token).statement : Tokens{};
            return statement.size() > 4 && statement[1] == "=" &&
                   (effects.reads & registers_in(bare)) != 0 && std::popcount(effects.reads) > 1 &&
                   statement.back().line < marker_.line &&
                   std::ranges::count(statement, name, &Token::text) != 0 &&
                   !source.may_assign(name, statement[0].line, marker_.line);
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

    // Whether the store that puts an earlier line's value in the variable's slot is still to come.
    [[nodiscard]] bool is_stored_later() const {
        return std::ranges::any_of(flow_.rest_of_block(at_), [&](Flow::Index at) {
            const Assigning* one = stores_to_slot(at) ? assignment_at(at) : nullptr;
            const Row* own = one != nullptr ? first_marker(*one, at_, at) : nullptr;
            return one != nullptr && one->clause.back().line < marker_.line &&
                   (own == nullptr || own->position() < marker_.position);
        });
    }

    // Visits the assignments that can run before the site, each path's last first. A path ends
    // where `visit` gives false, or at an instruction for which `goes_past` does.
    void walk_back(Flow::Index from, u64 view, const auto& goes_past, const auto& visit) const {
        const auto visit_markers = [&](Flow::Index at, u64 end) {
            for (const Row& row : function_.rows_at(address_of(at)) | std::views::reverse)
                if (row.is_statement && row.view < end && std::ranges::count(files_, row.file) != 0)
                    for (const Assigning& one : assignments_)
                        if (one.has(row) && !visit(one, row, at))
                            return false;
            return true;
        };
        if (visit_markers(from, view))
            flow_.walk_back(from, [&](Flow::Index at) {
                return goes_past(at) && visit_markers(at, Position::last_view);
            });
    }

    // What a loop keeps changing is no constant, nor a fixed address in the stack frame.
    [[nodiscard]] std::optional<u64> update_in_a_loop() const {
        const auto anywhere = [](Flow::Index /*at*/) { return true; };
        std::optional<u64> line;
        walk_back(at_, marker_.position.view, anywhere,
                  [&](const Assigning& one, const Row& row, Flow::Index at) {
                      if (one.is_update && !line)
                          walk_back(
                              at, row.view, anywhere,
                              [&](const Assigning& earlier, const Row& other, Flow::Index /*at*/) {
                                  line = &other == &row ? row.line : line;
                                  return earlier.is_update;
                              });
                      return one.is_update && !line;
                  });
        return line;
    }

    // GCC may keep the constant of a loop's first turn for the later ones.
    [[nodiscard]] std::optional<u64> assignment_in_last_turn() const {
        const auto anywhere = [](Flow::Index /*at*/) { return true; };
        std::optional<u64> line;
        walk_back(at_, marker_.position.view, anywhere,
                  [&](const Assigning& one, const Row& row, Flow::Index at) {
                      if (one.literal != constant_of(piece_.expression) &&
                          !flow_.dominates(at, at_) && flow_.leads_to(at_, at))
                          line = row.line;
                      return false;
                  });
        return line;
    }

    // Between an update's marker and the site, either the location or what it reads must change.
    [[nodiscard]] std::optional<u64> update_without_change() const {
        const LocationRange* range = range_at_site();
        if (range == nullptr)
            return std::nullopt;
        const u64 registers = registers_in(piece_.expression);
        const bool is_in_memory =
            piece_.kind == Piece::Kind::Memory || uses(piece_.expression, Op::Load);
        const auto changes_nothing = [&](Flow::Index at) {
            const bool calls = flow_.instructions()[at].kind == Instruction::Kind::Call;
            const Effects effects = flow_.effects(at);
            return range->contains({address_of(at)}) && !calls &&
                   (effects.writes & registers) == 0 && !(is_in_memory && effects.stores);
        };
        std::optional<u64> line;
        walk_back(at_, marker_.position.view, changes_nothing,
                  [&](const Assigning& one, const Row& row, Flow::Index /*at*/) {
                      line = one.is_update && range->contains(row.position()) ? row.line : line;
                      return false;
                  });
        return line;
    }

    // A variable whose address is taken has one stack slot, to which stores are put off or dropped.
    [[nodiscard]] std::optional<u64> assignment_without_store() const {
        if (!slot_)
            return std::nullopt;
        std::optional<u64> line;
        walk_back(
            at_, marker_.position.view, [&](Flow::Index at) { return !stores_to_slot(at); },
            [&](const Assigning& /*one*/, const Row& row, Flow::Index at) {
                // The store may have been scheduled before the marker.
                bool is_stored = false;
                for (Flow::Index before = flow_.basic_block_start(at); before < at; before++)
                    if (const Row* own = stores_to_slot(before)
                                             ? function_.unit.lines().row_of(address_of(before))
                                             : nullptr)
                        is_stored = own->line == row.line;
                line = is_stored ? line : row.line;
                return false;
            });
        return line;
    }

    const Candidate& marker_;
    const Function& function_;
    const Flow& flow_;
    Flow::Index at_;
    Die variable_;
    const Piece& piece_;
    std::vector<LocationRange> ranges_;
    std::optional<Slot> slot_;
    std::vector<Assigning> assignments_;
    std::vector<u32> files_;
};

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

} // namespace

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
    StaleSearch search(marker, *at, variable, storage[0]);
    if (search.is_overwritten() || search.reads_dead_memory())
        return Reason::PerhapsChanged;
    return marker.kind == Candidate::Kind::Statement ? search.by_assignments() : Reason{};
}

} // namespace probec
