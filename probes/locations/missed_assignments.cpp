#include "probes/locations/missed_assignments.h"

#include "probes/locations/assignment_check.h"
#include "probes/sites/split_functions.h"

namespace probec {
namespace {

class MissedAssignmentCheck : AssignmentCheck {
public:
    using AssignmentCheck::AssignmentCheck;

    [[nodiscard]] std::optional<u64> missed_line() const {
        if (assignments_.empty())
            return std::nullopt;
        std::optional<u64> line;
        const u64 stack = u64{1} << function_.image.arch().stack_pointer;
        if (piece_.kind == Piece::Kind::Value &&
            (constant_of(piece_.expression) ||
             (registers_in(piece_.expression) == stack && !uses(piece_.expression, Op::Load))))
            line = update_in_a_loop();
        if (!line && piece_.kind == Piece::Kind::Value && constant_of(piece_.expression))
            line = unmarked_update_in_a_loop();
        if (!line && piece_.kind == Piece::Kind::Value)
            line = update_around_invariant();
        if (!line && piece_.kind == Piece::Kind::Value && is_fixed_for_the_call(piece_.expression))
            line = assignment_in_last_turn();
        if (!line && piece_.kind == Piece::Kind::Value && constant_of(piece_.expression))
            line = assignment_through_pointer();
        if (!line)
            line = described_.ranges.empty() ? assignment_without_store()
                                             : assignment_without_change();
        if (!line)
            line = assignment_without_marker();
        if (!line)
            line = vanished_assignment();
        if (!line && tag_of(described_.variable) == DW_TAG_formal_parameter)
            line = assignment_of_parameter();
        return line ? line : choice_without_code();
    }

private:
    [[nodiscard]] bool is_fixed_for_the_call(const Expr& tree) const {
        if (tree->op == Op::Register)
            return flow_.keeps_register(static_cast<u32>(tree->value), at_);
        return tree->op == Op::Kept ||
               (tree->op != Op::Load && std::ranges::all_of(tree->operands, [&](const Expr& part) {
                    return is_fixed_for_the_call(part);
                }));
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

    // The same where the update has lost its marker, as in a branch that became arithmetic.
    [[nodiscard]] std::optional<u64> unmarked_update_in_a_loop() const {
        std::optional<u64> line;
        const auto is_no_update = [&](Flow::Index at) {
            const Assigning* one = assignment_at(at);
            const Effects& effects = flow_.effects(at);
            if (one != nullptr && one->is_update && (effects.writes & effects.reads) != 0 &&
                flow_.leads_to(at_, at))
                line = one->clause[0].line;
            return !line;
        };
        walk_back(
            at_, marker_.position.view, is_no_update,
            [](const Assigning& /*one*/, const Row& /*row*/, Flow::Index /*at*/) { return false; });
        return line;
    }

    // Whether an instruction leaves alone the registers and the spilled values that `tree` reads.
    [[nodiscard]] bool keeps_inputs(const Expr& tree, Flow::Index at) const {
        const Arch& arch = function_.image.arch();
        if (tree->op == Op::Register)
            return (flow_.effects(at).writes >> tree->value & 1) == 0;
        const auto slot = slot_of({.kind = Piece::Kind::Value, .expression = tree}, arch);
        return (tree->op != Op::Load || (slot && described_.is_on_stack(*slot) &&
                                         !slot->is_stored_by(flow_.effects(at)))) &&
               std::ranges::all_of(tree->operands,
                                   [&](const Expr& part) { return keeps_inputs(part, at); });
    }

    // Nor is it a formula whose inputs stay the same for a whole turn, from the site to the site.
    // An assignment that is no update may repeat a value, but hardly the one from before the loop.
    [[nodiscard]] std::optional<u64> update_around_invariant() const {
        const auto keeps = [&](Flow::Index at) { return keeps_inputs(piece_.expression, at); };
        std::optional<u64> line;
        walk_back(at_, marker_.position.view, keeps,
                  [&](const Assigning& one, const Row& row, Flow::Index at) {
                      const bool is_of_last_turn =
                          at == at_ ? row.view >= marker_.position.view : !flow_.dominates(at, at_);
                      const bool is_other_value =
                          !one.literal || one.literal != constant_of(piece_.expression);
                      if (line || !keeps(at_) ||
                          !((one.is_update && at != at_) || (is_of_last_turn && is_other_value)))
                          return false;
                      if (at == at_)
                          line = row.line;
                      flow_.walk_back(at, [&](Flow::Index before) {
                          line = before == at_ ? std::optional<u64>(row.line) : line;
                          return !line && keeps(before);
                      });
                      return false;
                  });
        return line;
    }

    // GCC may keep the value of a loop's first turn for the later ones.
    [[nodiscard]] std::optional<u64> assignment_in_last_turn() const {
        const auto is_in_same_loop = [&](const Row& row) {
            return std::ranges::any_of(source_.statements(), [&](const SourceStatement& one) {
                return one.is_loop() && one.tokens[0].line < marker_.line &&
                       marker_.line < row.line && row.line <= one.tokens.back().line;
            });
        };
        const auto anywhere = [](Flow::Index /*at*/) { return true; };
        std::optional<u64> line;
        walk_back(at_, marker_.position.view, anywhere,
                  [&](const Assigning& one, const Row& row, Flow::Index at) {
                      const auto constant = constant_of(piece_.expression);
                      if ((!constant || one.literal != constant) &&
                          (is_in_same_loop(row) ||
                           (constant && !flow_.dominates(at, at_) && flow_.leads_to(at_, at))))
                          line = row.line;
                      return false;
                  });
        return line;
    }

    // GCC may keep a variable's initial value after an inlined call has assigned it through a
    // pointer.
    [[nodiscard]] std::optional<u64> assignment_through_pointer() const {
        std::optional<u64> line;
        const Tokens body = source_.body();
        for (size_t at = 2; at + 1 < body.size() && body[at].line < marker_.line; at++) {
            if (body[at] != name_of(described_.variable))
                continue;
            const auto own = std::ranges::find_if(assignments_, [&](const Assigning& one) {
                return is_part_of(body[at], one.clause);
            });
            if (body[at - 1] == "&" && (body[at - 2] == "(" || body[at - 2] == ",") &&
                (body[at + 1] == ")" || body[at + 1] == ","))
                line = source_.region_of(body[at]).statement.empty() ||
                               source_.region_of(body[at]).statement.back().line < marker_.line
                           ? body[at].line
                           : line;
            else if (own != assignments_.end())
                line.reset();
        }
        return assignments_[0].literal == constant_of(piece_.expression) ? line : std::nullopt;
    }

    // Between an assignment's marker and the site, either the location or what it reads must
    // change.
    [[nodiscard]] std::optional<u64> assignment_without_change() const {
        const LocationRange* range = described_.range_at_marker();
        if (range == nullptr)
            return std::nullopt;
        const u64 registers = registers_in(piece_.expression);
        const bool is_in_memory =
            piece_.kind == Piece::Kind::Memory || uses(piece_.expression, Op::Load);
        const Arch& arch = function_.image.arch();
        const bool is_on_stack =
            std::ranges::any_of(std::array{arch.stack_pointer, arch.frame_pointer}, [&](u32 base) {
                return (registers >> base & 1) != 0 && flow_.is_stack_base(base);
            });
        const auto changes_nothing = [&](Flow::Index at) {
            const Effects effects = flow_.effects(at);
            if (!is_in_memory)
                return !changes_location(at);
            return range->contains({address_of(at)}) &&
                   flow_.instructions()[at].kind != Instruction::Kind::Call &&
                   (effects.writes & registers) == 0 &&
                   !(effects.stores && (is_on_stack || !effects.uses_stack));
        };
        std::optional<u64> line;
        walk_back(at_, marker_.position.view, changes_nothing,
                  [&](const Assigning& one, const Row& row, Flow::Index /*at*/) {
                      if (range->contains(row.position()) &&
                          (one.is_update ||
                           ((range->end.address == marker_.position.address ||
                             one.literal.value_or(0) != 0) &&
                            (!one.literal || one.literal != constant_of(piece_.expression)))))
                          line = row.line;
                      if (!is_in_memory && takes_result_of_call(one))
                          line = row.line;
                      return false;
                  });
        return line;
    }

    // As `x = f(...);` does, if f is not inlined.
    [[nodiscard]] bool takes_result_of_call(const Assigning& one) const {
        const Tokens text = one.clause;
        return text.size() >= 6 && text[1] == "=" && source_.has_arguments(text[2]) &&
               past_brackets(text, 3) == text.size() - 1 && !source_.may_be_macro(text[2]) &&
               !matches_one_of(text[2].text, "mem* str*") && // which may give their argument
               !function_.image.symbols().named(text[2].text).empty() &&
               !function_.has_instance_named(text[2].text);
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

    // The `if` or `switch` that has the assignment in a branch, and no jump out of it afterwards.
    [[nodiscard]] const SourceStatement* guard_of(const Assigning& one) const {
        const SourceStatement* guard = nullptr;
        for (const SourceStatement& statement : source_.statements())
            if (statement.tokens.data() != one.clause.data() && statement.holds(one.clause[0]))
                guard = &statement;
        if (guard == nullptr || (guard->tokens[0] != "if" && guard->tokens[0] != "switch"))
            return nullptr;
        const Token* jump = std::find_if(&one.clause.back(), &guard->tokens.back(), is_jump);
        return jump == &guard->tokens.back() || (guard->tokens[0] == "switch" && *jump == "break")
                   ? guard
                   : nullptr;
    }

    // When GCC turns an `if` into a conditional move, or joins its test to the next, it drops the
    // markers inside. It may then keep the location that is right if the branch is not taken.
    [[nodiscard]] std::optional<u64> assignment_without_marker() const {
        const std::multimap<u64, Flow::Index>& code = function_.instructions_of(marker_.instance);
        const auto is_marker = [&](const Row& row) {
            return row.is_statement && std::ranges::count(files_, row.file) != 0;
        };
        for (const Assigning& one : assignments_) {
            const SourceStatement* guard = guard_of(one);
            if (guard == nullptr ||
                (one.literal && one.literal == constant_of(piece_.expression)) ||
                guard->spans(marker_.line) ||
                std::ranges::any_of(function_.rows(),
                                    [&](const Row& row) { return is_marker(row) && one.has(row); }))
                continue;
            const u64 test = guard->tokens[0].line;
            // One that has left no code may never run.
            const bool has_code = code.contains(test) || code.contains(one.clause[0].line) ||
                                  (one.clause.back().line < marker_.line && guard->loops == 0 &&
                                   tests_own_value(*guard));
            const auto begins_test = [&](Flow::Index at, u64 end) {
                return has_code &&
                       std::ranges::any_of(function_.rows_at(address_of(at)), [&](const Row& row) {
                           return is_marker(row) && row.line == test && row.view < end;
                       });
            };
            bool is_unchanged = begins_test(at_, marker_.position.view) && !is_bound_since(test);
            const auto goes_past = [&](Flow::Index at) {
                if (is_unchanged || changes_location(at))
                    return false;
                is_unchanged = begins_test(at, Position::last_view) || assignment_at(at) == &one;
                return !is_unchanged;
            };
            walk_back(at_, marker_.position.view, goes_past,
                      [](const Assigning& /*one*/, const Row& /*row*/, Flow::Index /*at*/) {
                          return false;
                      });
            if (is_unchanged)
                return one.clause[0].line;
        }
        return std::nullopt;
    }

    // GCC drops the markers and bindings of a block that is left empty before a loop.
    [[nodiscard]] std::optional<u64> vanished_assignment() const {
        const SourceStatement* site = source_.first_statement_on(marker_.line);
        for (const Assigning* one :
             site != nullptr ? vanished_assignments() : std::vector<const Assigning*>{})
            for (auto before = site->dominator; before;
                 before = source_.statements()[*before].dominator)
                if (source_.statements()[*before].tokens.data() == one->clause.data() &&
                    has_first_description())
                    return one->clause[0].line;
        return std::nullopt;
    }

    // A parameter that has been assigned does not have the value that was passed. GCC gives it that
    // in a .part which does not use it, and in the later turns of a loop.
    [[nodiscard]] std::optional<u64> assignment_of_parameter() const {
        const LocationRange* range = described_.range_at_marker();
        const bool is_entry_value = marker_.instance == 0 && range != nullptr &&
                                    is_entry_value_of(described_.ranges[0], *range);
        const bool is_in_part =
            looks_like_inlined_part(function_, marker_.instance) && has_first_description();
        std::optional<u64> line;
        if (is_entry_value)
            walk_back(
                at_, marker_.position.view, [](Flow::Index /*at*/) { return true; },
                [&](const Assigning& /*one*/, const Row& row, Flow::Index /*at*/) {
                    line = row.line;
                    return false;
                });
        if (is_in_part && assignments_[0].clause.back().line < marker_.line)
            line = assignments_[0].clause[0].line;
        return line;
    }

    // Whether `later` is just the value that the register of `first` had at the function's entry.
    static bool is_entry_value_of(const LocationRange& first, const LocationRange& later) {
        const Bytes text = later.expression;
        return register_of(first) && text.size() == 4 && begins_with_entry_value(later) &&
               text[2] == first.expression[0] && text[3] == DW_OP_stack_value;
    }

    [[nodiscard]] bool has_first_description() const {
        const LocationRange* range = described_.range_at_marker();
        return range != nullptr &&
               std::ranges::equal(described_.ranges[0].expression, range->expression);
    }

    [[nodiscard]] bool tests_own_value(const SourceStatement& guard) const {
        return std::ranges::count(source_.region_of(guard.tokens[0]).statement,
                                  name_of(described_.variable), &Token::text) != 0;
    }

    // After the marker of `line` at the site's own address.
    [[nodiscard]] bool is_bound_since(u64 line) const {
        const LocationRange* range = described_.range_at_marker();
        return range == nullptr ||
               std::ranges::any_of(
                   function_.rows_at(marker_.position.address), [&](const Row& row) {
                       return row.is_statement && row.line == line && row.position() < range->begin;
                   });
    }

    // A call keeps the preserved registers, and what the location list says that it does.
    [[nodiscard]] bool changes_location(Flow::Index at) const {
        const LocationRange* range = described_.range_at_marker();
        const Instruction& own = flow_.instructions()[at];
        if (uses(piece_.expression, Op::Kept) && is_fixed_for_the_call(piece_.expression))
            return false;
        const auto number = range != nullptr ? register_of(*range) : std::nullopt;
        if (own.kind == Instruction::Kind::Call && number &&
            function_.image.arch().preserves(*number))
            return false;
        if (own.kind == Instruction::Kind::Call)
            return range == nullptr ||
                   std::ranges::none_of(described_.ranges, [&](const LocationRange& one) {
                       return one.contains({own.address}) && one.contains({own.end(), 0}) &&
                              std::ranges::equal(one.expression, range->expression);
                   });
        return (flow_.effects(at).writes & registers_in(piece_.expression)) != 0 ||
               stores_to_slot(at);
    }

    // When GCC joins the test of `x = test ? a : b` to the next one, it may bind x to a on both
    // paths. The statement has then left no code, and the next test follows at once.
    [[nodiscard]] std::optional<u64> choice_without_code() const {
        const LocationRange* range = described_.range_at_marker();
        const auto bound = range != nullptr && register_of(*range)
                               ? flow_.index_of(range->begin.address)
                               : std::nullopt;
        if (!bound || flow_.instructions()[flow_.rest_of_block(*bound).back()].kind !=
                          Instruction::Kind::Branch)
            return std::nullopt;
        for (const Row& row : function_.rows_at(range->begin.address))
            for (const Assigning& one : assignments_)
                if (row.is_statement && row.view < range->begin.view && makes_choice(one, row) &&
                    !is_computed_by(one, row, *bound))
                    return one.clause[0].line;
        return std::nullopt;
    }

    // Whether the marker is of a `?:` in the assignment, or in an inlined call that it makes.
    [[nodiscard]] bool makes_choice(const Assigning& one, const Row& marker) const {
        const auto chooses = [](Tokens text) {
            return std::ranges::count(text, "?", &Token::text) != 0;
        };
        if (one.has(marker) && std::ranges::count(files_, marker.file) != 0)
            return chooses(one.clause);
        for (size_t i = marker_.instance + 1; i < function_.instances.size(); i++)
            if (const Instance& call = function_.instances[i];
                call.parent == marker_.instance &&
                function_.unit.call_of(call.die).line == one.clause[0].line &&
                std::ranges::count(files_of(function_, i), marker.file) != 0)
                if (const auto callee = FunctionSource::of(function_, i);
                    callee && chooses(callee->statement_at(marker.line)))
                    return true;
        return false;
    }

    // Whether the choice's own code last wrote the variable's register, on some path.
    [[nodiscard]] bool is_computed_by(const Assigning& one, const Row& choice,
                                      Flow::Index before) const {
        bool is_computed = false;
        flow_.walk_back(before, [&](Flow::Index at) {
            const bool writes = (flow_.effects(at).writes & registers_in(piece_.expression)) != 0;
            const Row* own = function_.unit.lines().row_of(address_of(at));
            is_computed |= writes && (one.has(choice) ? assignment_at(at) == &one
                                                      : own != nullptr && own->line == choice.line);
            return !writes && !is_computed;
        });
        return is_computed;
    }
};

} // namespace

std::optional<u64> missed_assignment(const DescribedVariable& described,
                                     const FunctionSource& source,
                                     const std::vector<Assigning>& assignments) {
    return MissedAssignmentCheck(described, source, assignments).missed_line();
}

} // namespace probec
