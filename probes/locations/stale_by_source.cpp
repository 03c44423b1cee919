#include "probes/locations/stale_by_source.h"

#include "probes/locations/assignments.h"

#include <algorithm>
#include <bit>
#include <ranges>

namespace probec {
namespace {

class AssignmentCheck {
public:
    explicit AssignmentCheck(const DescribedVariable& described)
        : described_(described), marker_(described.marker), function_(*marker_.function),
          flow_(function_.flow()), at_(described.at), piece_(described.piece) {}

    [[nodiscard]] Reason staleness() {
        const auto source = FunctionSource::of(function_, marker_.instance);
        if (source)
            assignments_ = assignments_of(*source, name_of(described_.variable));
        if (source && is_result_for_another(*source))
            return Reason::PerhapsChanged;
        if (assignments_.empty())
            return {};
        files_ = files_of(function_, marker_.instance);
        if (is_after_own_assignment() || is_updated_early() || is_stored_later() ||
            repeats_old_formula() || undoes_update())
            return Reason::PerhapsChanged;
        std::optional<u64> line;
        const u64 stack = u64{1} << function_.image.arch().stack_pointer;
        if (piece_.kind == Piece::Kind::Value &&
            (constant_of(piece_.expression) ||
             (registers_in(piece_.expression) == stack && !uses(piece_.expression, Op::Load))))
            line = update_in_a_loop();
        if (!line && piece_.kind == Piece::Kind::Value && constant_of(piece_.expression))
            line = assignment_in_last_turn(*source);
        if (!line)
            line = described_.ranges.empty() ? assignment_without_store() : update_without_change();
        return line ? Reason(Reason::NotUpdated, std::to_string(*line)) : Reason{};
    }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }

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
        return described_.slot && described_.slot->is_stored_by(flow_.effects(at));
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
    [[nodiscard]] std::optional<u64> assignment_in_last_turn(const FunctionSource& source) const {
        const auto is_in_same_loop = [&](const Row& row) {
            return std::ranges::any_of(source.statements(), [&](const SourceStatement& one) {
                return (one.tokens[0] == "for" || one.tokens[0] == "while" ||
                        one.tokens[0] == "do") &&
                       one.tokens[0].line < marker_.line && marker_.line < row.line &&
                       row.line <= one.tokens.back().line;
            });
        };
        const auto anywhere = [](Flow::Index /*at*/) { return true; };
        std::optional<u64> line;
        walk_back(at_, marker_.position.view, anywhere,
                  [&](const Assigning& one, const Row& row, Flow::Index at) {
                      if (one.literal != constant_of(piece_.expression) &&
                          (is_in_same_loop(row) ||
                           (!flow_.dominates(at, at_) && flow_.leads_to(at_, at))))
                          line = row.line;
                      return false;
                  });
        return line;
    }

    // Between an update's marker and the site, either the location or what it reads must change.
    [[nodiscard]] std::optional<u64> update_without_change() const {
        const LocationRange* range = described_.range_at_marker();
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
        if (!described_.slot)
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

    const DescribedVariable& described_;
    const Candidate& marker_;
    const Function& function_;
    const Flow& flow_;
    Flow::Index at_;
    const Piece& piece_;
    std::vector<Assigning> assignments_;
    std::vector<u32> files_;
};

} // namespace

Reason staleness_by_source(const DescribedVariable& described) {
    return AssignmentCheck(described).staleness();
}

} // namespace probec
