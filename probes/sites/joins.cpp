#include "probes/sites/joins.h"

#include "probes/sites/entry_markers.h"
#include "probes/sites/function_source.h"
#include "probes/sites/merged_code.h"
#include "probes/sites/source_joins.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

class Join {
public:
    Join(const Function& function, Flow::Index at)
        : function_(function), flow_(function.flow()), at_(at), address_(address_of(at)),
          rows_(function.rows_at(address_)), jumps_(flow_.predecessors(at)),
          block_(flow_.rest_of_block(at)) {
        jumps_.erase(jumps_.begin());
        for (const Flow::Index own : block_)
            for (const SourceLine& line : function.lines_at(address_of(own))) {
                lines_.insert(line);
                if (flow_.instructions()[own].kind == Instruction::Kind::Call)
                    calling_lines_.insert(line);
                // Moves between registers are too often shared with another statement.
                if (flow_.instructions()[own].kind > Instruction::Kind::Padding
                        ? flow_.instructions()[own].falls_through()
                        : flow_.effects(own).stores)
                    acting_lines_.insert(line);
            }
        find_label();
        for (const Flow::Index jump : jumps_) {
            std::ranges::copy(function.lines_at(address_of(jump)),
                              std::inserter(jumping_lines_, jumping_lines_.end()));
            for (const Row* row : last_markers(function, jump))
                if (row->address != address_)
                    lines_before_jumps_.insert(line_of(*row));
        }
    }

    [[nodiscard]] Arrival arrival(Position marker, std::optional<size_t> entered) const {
        bool is_past_label = false;
        bool is_merged = false;
        const Row* passed_by_one = nullptr; // a statement that the jumps do not come to
        for (const Row& row : rows_) {
            if (!row.is_statement)
                continue;
            const bool is_before_label = row.view < label_.likely;
            const auto instance = row.view == marker.view ? entered : instance_entered_at(row);
            Arrival own = instance ? of_entry(row, *instance, is_before_label, is_past_label)
                                   : of_statement(row, is_before_label, is_past_label);
            const bool is_open = !instance && own == Arrival::Unknown;
            const bool is_shared = is_open && is_shared_call(row);
            if (passed_by_one != nullptr && !is_part_of_statement(row, *passed_by_one))
                passed_by_one = nullptr;
            if (is_open && !is_merged && !is_shared)
                own = arrival_by_source(function_, at_, row);
            if (is_open && own == Arrival::FallThrough && passed_by_one == nullptr)
                passed_by_one = &row;
            if (own == Arrival::AllPaths && (is_merged || passed_by_one != nullptr))
                own = Arrival::Misplaced;
            if (row.view == marker.view)
                return own;
            is_merged |= is_shared;
            is_past_label = own == Arrival::AllPaths &&
                            (is_past_label || is_open ||
                             (instance ? has_code(*instance) && !jumps_from(*instance)
                                       : acting_lines_.contains(line_of(row))));
        }
        return Arrival::Unknown;
    }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }
    [[nodiscard]] SourceLine line_of(const Row& row) const {
        return {function_.unit.lines().file_name(row.file), row.line};
    }

    // Whether `row` is on the line of a `statement` at the join, or in a call that is made there.
    [[nodiscard]] bool is_part_of_statement(const Row& row, const Row& statement) const {
        if (line_of(row) == line_of(statement))
            return true;
        for (size_t i = 1; i < function_.instances.size(); i++)
            if (const LineAndColumn call = function_.unit.call_of(function_.instances[i].die);
                SourceLine{call.file_name, call.line} == line_of(statement) &&
                function_.is_within(row, i))
                return true;
        return false;
    }

    [[nodiscard]] std::optional<size_t> instance_entered_at(const Row& row) const {
        for (size_t i = 1; i < function_.instances.size(); i++)
            if (function_.marked_entry(i) == row.position())
                return i;
        return std::nullopt;
    }

    [[nodiscard]] bool covers_any(size_t instance, const std::vector<Flow::Index>& all) const {
        return std::ranges::any_of(all, [&](Flow::Index at) {
            return covers(function_.ranges(instance), address_of(at));
        });
    }
    [[nodiscard]] bool has_code(size_t instance) const { return covers_any(instance, block_); }
    [[nodiscard]] bool jumps_from(size_t instance) const { return covers_any(instance, jumps_); }
    [[nodiscard]] bool is_loop_header() const {
        return std::ranges::all_of(jumps_,
                                   [&](Flow::Index jump) { return flow_.dominates(at_, jump); });
    }

    void find_label() {
        for (size_t i = function_.innermost_at(address_of(at_ - 1));;
             i = function_.instances[i].parent) {
            for (const Die variable : function_.variables_of(i)) {
                const std::vector<LocationRange> ranges = location_ranges(function_, variable);
                const auto lacks = [&](Position at) {
                    return std::ranges::none_of(
                        ranges, [&](const LocationRange& range) { return range.contains(at); });
                };
                for (const LocationRange& range : ranges)
                    if (range.end.address == address_ && range.begin.address < address_ &&
                        lacks(range.end) &&
                        std::ranges::any_of(
                            jumps_, [&](Flow::Index jump) { return lacks({address_of(jump)}); })) {
                        label_.likely = std::max(label_.likely, range.end.view);
                        // One that the paths assign differently can be located afresh after the
                        // label.
                        if (lacks({address_of(flow_.dominator_of(at_))}) || is_loop_header())
                            label_.certain = std::max(label_.certain, range.end.view);
                    }
            }
            if (i == 0)
                return;
        }
    }

    // Whether the statement that makes the call has begun on every path, as far as it has markers.
    [[nodiscard]] bool has_statement_begun(const SourceLine& call) const {
        SourceLine statement{call.first, 0};
        for (const Row& row : function_.rows())
            if (row.is_statement && row.line <= call.second && row.line > statement.second &&
                line_of(row).first == call.first)
                statement.second = row.line;
        const auto begins_it = [&](Flow::Index at) {
            return std::ranges::any_of(function_.rows_at(address_of(at)), [&](const Row& row) {
                return row.is_statement && line_of(row) == statement;
            });
        };
        return begins_it(at_) || !flow_.is_reached_without(at_, begins_it);
    }

    // Whether a copy of the call's entry lies on a path to the join since those paths parted.
    [[nodiscard]] bool has_copy_before(size_t instance, const Row& row) const {
        std::set<u64> copies;
        for (const EntryMarker& marker : entry_markers(function_, instance))
            if (marker.instance.value_or(instance) == instance && marker.position != row.position())
                copies.insert(marker.position.address);
        bool found = copies.contains(address_);
        if (!copies.empty())
            flow_.walk_back(at_, [&](Flow::Index before) {
                if (before == flow_.dominator_of(at_) || flow_.dominates(at_, before))
                    return false;
                found |= copies.contains(address_of(before));
                return !found;
            });
        return found;
    }

    [[nodiscard]] Arrival of_entry(const Row& row, size_t instance, bool is_before_label,
                                   bool is_past_label) const {
        const auto inside =
            static_cast<size_t>(std::ranges::count_if(jumps_, [&](Flow::Index jump) {
                return std::ranges::all_of(
                           last_markers(function_, jump),
                           [&](const Row* last) { return function_.is_within(*last, instance); }) &&
                       (covers(function_.ranges(instance), address_of(jump)) ||
                        function_.tracks_variable(instance, {address_of(jump)}));
            }));
        const LineAndColumn call = function_.unit.call_of(function_.instances[instance].die);
        const bool goes_on = has_code(instance) || lines_.contains({call.file_name, call.line});
        const bool has_copy = has_copy_before(instance, row);
        if (inside == jumps_.size() && !is_past_label &&
            (is_before_label || has_copy ||
             (is_loop_header() && !loops_through_markers() && is_tracked_at_jumps(instance))))
            return Arrival::FallThrough;
        if (is_before_label)
            return goes_on || is_past_label || row.view >= label_.certain ? Arrival::WithOwnValues
                                                                          : Arrival::FallThrough;
        if (loses_parameter(row, instance) || is_merged_copy(row, instance))
            return Arrival::WithOwnValues;
        if (is_past_label)
            return has_copy && inside != 0 ? Arrival::Unknown : Arrival::AllPaths;
        return goes_on && inside == 0 && !is_joined_by_twin(instance) && !has_copy &&
                       !lines_before_jumps_.contains(line_of(row)) &&
                       has_statement_begun({call.file_name, call.line})
                   ? Arrival::AllPaths
                   : Arrival::Unknown;
    }

    [[nodiscard]] bool is_tracked_at_jumps(size_t instance) const {
        return std::ranges::all_of(jumps_, [&](Flow::Index jump) {
            return function_.tracks_variable(instance, {address_of(jump)});
        });
    }

    // Whether a parameter's location at the entry ends at this address, though the call goes on.
    // Then it may hold on one path only, as when jump threading has copied the marker onto an edge.
    [[nodiscard]] bool loses_parameter(const Row& entry, size_t instance) const {
        const auto goes_on_after = [&](Position end) {
            bool goes_on = false;
            const auto has_no_marker = [&](Flow::Index at) {
                for (const Row& row : function_.rows_at(address_of(at)))
                    if (row.is_statement && (at != at_ || row.view >= end.view)) {
                        goes_on |=
                            function_.is_within(row, instance) && !is_entry_of(row, instance);
                        return false;
                    }
                return true;
            };
            if (has_no_marker(at_))
                flow_.walk_on(at_, has_no_marker);
            return goes_on;
        };
        for (const Die variable : function_.variables_of(instance))
            for (const LocationRange& range : location_ranges(function_, variable))
                if (range.contains(entry.position()) && range.end.address == address_ &&
                    goes_on_after(range.end))
                    return true;
        return false;
    }

    // Jump threading specialises a copy of a call for a constant. Tail merging may then share it
    // with the other copy again, and keep the constant as the parameter's location.
    [[nodiscard]] bool is_merged_copy(const Row& entry, size_t instance) const {
        const auto is_constant = [&](const LocationRange& range) {
            const u8 first = range.expression.empty() ? u8{DW_OP_nop} : range.expression[0];
            return range.contains(entry.position()) &&
                   ((first >= DW_OP_lit0 && first <= DW_OP_lit31) ||
                    (first >= DW_OP_const1u && first <= DW_OP_consts));
        };
        return std::ranges::count(entry_markers(function_, instance), instance,
                                  &EntryMarker::instance) > 1 &&
               std::ranges::any_of(
                   jumps_,
                   [&](Flow::Index jump) { return !flow_.instructions()[jump].falls_through(); }) &&
               std::ranges::any_of(function_.variables_of(instance), [&](Die variable) {
                   return has_own(variable, DW_AT_const_value) ||
                          std::ranges::any_of(location_ranges(function_, variable), is_constant);
               });
    }

    [[nodiscard]] bool is_entry_of(const Row& row, size_t instance) const {
        return std::ranges::count(entry_markers(function_, instance), row.position(),
                                  &EntryMarker::position) != 0;
    }

    // A loop with no marker but the join's may be the caller's, around the whole call.
    [[nodiscard]] bool loops_through_markers() const {
        return std::ranges::any_of(jumps_, [&](Flow::Index jump) {
            return std::ranges::any_of(last_markers(function_, jump),
                                       [&](const Row* row) { return row->address == address_; });
        });
    }

    [[nodiscard]] Arrival of_statement(const Row& row, bool is_before_label,
                                       bool is_past_label) const {
        const SourceLine line = line_of(row);
        if (is_before_label)
            return lines_.contains(line) || is_past_label || row.view >= label_.certain
                       ? Arrival::WithOwnValues
                       : Arrival::FallThrough;
        if (is_past_label)
            return Arrival::AllPaths;
        bool has_left_line = false;
        for (const Row& later : rows_.subspan(static_cast<size_t>(&row - rows_.data()))) {
            // A loop statement has a second marker for its test, and jump threading leaves copies.
            // A statement
            // that ends before its call is made shares that call with another.
            const bool repeats = &later != &row && line_of(later) == line &&
                                 (is_any_loop() || has_left_line || later.column < row.column);
            if (later.is_statement &&
                (repeats || lines_before_jumps_.contains(line_of(later)) ||
                 (calling_lines_.contains(line) && is_later_in_function(line_of(later), line))))
                return Arrival::Unknown;
            has_left_line |= later.is_statement && line_of(later) != line;
        }
        const bool has_own_code = (is_loop_header() ? lines_ : acting_lines_).contains(line);
        return has_own_code && !jumping_lines_.contains(line) && !is_entered_from_below(row) &&
                       is_join_in_source(row)
                   ? Arrival::AllPaths
                   : Arrival::Unknown;
    }

    // Whether the statement makes a call that begins here, and other statements jump to its code.
    [[nodiscard]] bool is_shared_call(const Row& row) const {
        const auto next = std::find_if(&row + 1, rows_.data() + rows_.size(),
                                       [](const Row& later) { return later.is_statement; });
        const auto call =
            next != rows_.data() + rows_.size() ? instance_entered_at(*next) : std::nullopt;
        return call && has_code(*call) && !jumps_from(*call) &&
               function_.unit.call_of(function_.instances[*call].die).line == row.line &&
               !jumping_lines_.contains(line_of(row)) &&
               (is_entered_from_below(row) || !is_join_in_source(row)) &&
               has_twin(function_.instances[*call].parent, row.line);
    }

    // Whether the function's source has the line's statement twice.
    [[nodiscard]] bool has_twin(size_t instance, u64 line) const {
        const auto source = FunctionSource::of(function_, instance);
        const SourceStatement* own = source ? source->first_statement_on(line) : nullptr;
        return own != nullptr &&
               std::ranges::any_of(source->statements(), [&](const SourceStatement& other) {
                   return &other != own && std::ranges::equal(other.tokens, own->tokens);
               });
    }

    // Whether a jump other than a loop's comes from a later line of the marker's function, as when
    // the two branches of an `if` end in the same instruction.
    [[nodiscard]] bool is_entered_from_below(const Row& row) const {
        return std::ranges::any_of(jumps_, [&](Flow::Index jump) {
            std::vector<SourceLine> lines = function_.lines_at(address_of(jump));
            for (const Row* last : last_markers(function_, jump))
                lines.push_back(line_of(*last));
            return !flow_.dominates(at_, jump) &&
                   std::ranges::any_of(lines, [&](const SourceLine& line) {
                       return is_later_in_function(line, line_of(row));
                   });
        });
    }

    // Tail merging can share a whole statement, and then only the source's shape tells the result
    // from a real join. One of those is within a statement, at a label, or after a more deeply
    // indented one.
    [[nodiscard]] bool is_join_in_source(const Row& row) const {
        const void* origin = function_.origin_of_line(line_of(row));
        const auto is_own = [&](const Row& other) {
            return (other.address != address_ || other.view < row.view) &&
                   function_.origin_of_line(line_of(other)) == origin;
        };
        std::vector<const Row*> previous;
        for (const Row& other : rows_)
            if (other.is_statement && is_own(other))
                previous = {&other};
        if (previous.empty())
            previous = last_markers(function_, at_ - 1, is_own);
        const auto fits = [&](Flow::Index jump, const Row* source) {
            const bool is_test = flow_.instructions()[jump].falls_through();
            return std::ranges::all_of(previous, [&](const Row* before) {
                return source->line == before->line || has_label_between(*before, row) ||
                       (before->column > row.column && source->column + is_test > row.column);
            });
        };
        return std::ranges::all_of(jumps_, [&](Flow::Index jump) {
            return flow_.dominates(at_, jump) ||
                   std::ranges::all_of(last_markers(function_, jump, is_own),
                                       [&](const Row* source) { return fits(jump, source); });
        });
    }

    [[nodiscard]] bool has_label_between(const Row& before, const Row& row) const {
        const auto instance = std::ranges::find(
            function_.instances, function_.origin_of_line(line_of(row)), &Instance::origin);
        return instance != function_.instances.end() && before.line != row.line &&
               std::ranges::any_of(
                   labels_of(function_,
                             static_cast<size_t>(instance - function_.instances.begin())),
                   [&](const auto& label) { return label.second == row.line; });
    }

    // Whether another call of the same function jumps here as soon as it has begun, to share its
    // code.
    [[nodiscard]] bool is_joined_by_twin(size_t instance) const {
        return std::ranges::any_of(jumps_, [&](Flow::Index jump) {
            return std::ranges::any_of(function_.rows_at(address_of(jump)),
                                       [&](const Row& row) {
                                           return row.is_statement &&
                                                  function_.origin_of_line(line_of(row)) ==
                                                      function_.instances[instance].origin;
                                       }) &&
                   !flow_.instructions()[jump].falls_through();
        });
    }

    [[nodiscard]] bool is_later_in_function(const SourceLine& line,
                                            const SourceLine& earlier) const {
        return line.second > earlier.second &&
               function_.origin_of_line(line) == function_.origin_of_line(earlier);
    }

    [[nodiscard]] bool is_any_loop() const {
        return std::ranges::any_of(jumps_,
                                   [&](Flow::Index jump) { return flow_.dominates(at_, jump); });
    }

    const Function& function_;
    const Flow& flow_;
    Flow::Index at_;
    u64 address_;
    std::span<const Row> rows_;
    std::vector<Flow::Index> jumps_;
    std::vector<Flow::Index> block_;
    struct {
        u64 likely = 0;
        u64 certain = 0;
    } label_;                           // views that it is not before
    std::set<SourceLine> lines_;        // that have code in the joined block
    std::set<SourceLine> acting_lines_; // that have a store, call or branch there
    std::set<SourceLine> calling_lines_;
    std::set<SourceLine> jumping_lines_;
    std::set<SourceLine> lines_before_jumps_; // of the last markers
};

} // namespace

std::vector<const Row*> last_markers(const Function& function, Flow::Index at,
                                     const std::function<bool(const Row&)>& counts) {
    std::vector<const Row*> found;
    const auto has_none = [&](Flow::Index one) {
        for (const Row& row :
             function.rows_at(function.flow().instructions()[one].address) | std::views::reverse)
            if (row.is_statement && (!counts || counts(row))) {
                found.push_back(&row);
                return false;
            }
        return true;
    };
    if (has_none(at))
        function.flow().walk_back(at, has_none);
    return found;
}

Arrival arrival_at(const Function& function, Position marker, std::optional<size_t> entered) {
    const auto at = function.flow().index_of(marker.address);
    if (!at || (function.flow().is_join(*at) && marker.address == function.entry()))
        return Arrival::WithOwnValues;
    const Arrival own = function.flow().is_join(*at) ? Join(function, *at).arrival(marker, entered)
                                                     : Arrival::AllPaths;
    return own != Arrival::WithOwnValues && is_in_merged_code(function, marker)
               ? Arrival::InMergedCode
               : own;
}

void apply_arrival(Candidate& candidate, Arrival arrival) {
    candidate.arrival = arrival;
    if (arrival >= Arrival::Unknown)
        candidate.doubt = Reason::SharedAddress;
    else if (arrival == Arrival::FallThrough)
        candidate.only_from = {
            candidate.function->flow().index_of(candidate.position.address).value_or(0) - 1};
}

bool follows_own_trap(const Function& function, const Row& marker) {
    const std::vector<Instruction>& code = function.flow().instructions();
    const auto is_on_line = [&](const Instruction& one) {
        return std::ranges::count(
                   function.lines_at(one.address),
                   SourceLine{function.unit.lines().file_name(marker.file), marker.line}) != 0;
    };
    const Flow::Index at = function.flow().index_of(marker.address).value_or(0);
    return at != 0 &&
           (code[at - 1].kind == Instruction::Kind::Trap || code[at - 1].never_returns) &&
           is_on_line(code[at - 1]) && !is_on_line(code[at]);
}

} // namespace probec
