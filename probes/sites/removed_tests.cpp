#include "probes/sites/removed_tests.h"

#include "probes/locations/described.h"
#include "probes/sites/function_source.h"
#include "probes/sites/joins.h"
#include "probes/sites/merged_tests.h"
#include "probes/sites/source_effects.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

// The source of a branch, with both its ends.
struct BranchText {
    TextPlace first;
    TextPlace last;

    [[nodiscard]] bool holds(const auto& one) const {
        return first <= text_place(one) && text_place(one) <= last;
    }
};

// As `sizeof(long) == 4` is, and the call of a function that only returns that.
bool is_constant(const Function& function, const FunctionSource& source, Tokens text,
                 int depth = 0) {
    constexpr int deepest_call = 3;
    for (size_t at = 0; at < text.size(); at++) {
        const std::string_view word = text[at].text;
        if (!is_identifier(word) || is_one_of(word, {"return", "true", "false"}))
            continue;
        if (word == "IS_ENABLED" || evaluates_no_argument(word)) {
            at += use_at(text[at], text).size() - 1;
            continue;
        }
        const auto callee = source.has_arguments(text[at]) && depth < deepest_call
                                ? inline_function(function.unit, word)
                                : std::nullopt;
        const auto own = callee ? FunctionSource::of(function, *callee) : std::nullopt;
        if (!own || !is_constant(function, *own, own->body(), depth + 1))
            return false;
        at += use_at(text[at], text).size() - 1;
    }
    return true;
}

// In the same basic block.
bool follows_call(const Flow& flow, Flow::Index at) {
    const auto before =
        std::span(flow.instructions()).first(at).subspan(flow.basic_block_start(at));
    return std::ranges::count(before, Instruction::Kind::Call, &Instruction::kind) != 0;
}

class TestCheck {
public:
    TestCheck(const Function& function, size_t instance, Flow::Index at)
        : function_(function), flow_(function.flow()), instance_(instance), at_(at) {}

    // The instance's statement that is under way at `position`, if only one can be.
    [[nodiscard]] const Row* statement_at(Position position) const {
        return sole_marker([&](const Row& row) {
            return row.address != position.address || row.view <= position.view;
        });
    }

    [[nodiscard]] bool lacks_test(const Row& marker) const {
        const auto source = FunctionSource::of(function_, instance_);
        const auto branch =
            source ? branch_in_source(*source, marker) : branch_by_indentation(marker);
        const Row* before = branch && !has_code(*branch) ? sole_marker([&](const Row& row) {
            return precedes(row, marker) && !branch->holds(row);
        })
                                                         : nullptr;
        const auto start = before != nullptr ? flow_.index_of(before->address) : std::nullopt;
        const auto own = flow_.index_of(marker.address);
        return start && own &&
               (function_.frequencies().are_equal(*start, *own) ||
                (flow_.is_join(*own) && *own != 0 &&
                 function_.frequencies().are_equal(*start, *own - 1)));
    }

    // Whether nothing tests the result of a call that the condition of the marker's branch makes.
    [[nodiscard]] bool ignores_result_of_test(const Row& marker) const {
        const auto own = flow_.index_of(marker.address);
        const auto source = own && flow_.predecessors(*own) == std::vector{*own - 1} &&
                                    flow_.instructions()[*own - 1].kind == Instruction::Kind::Call
                                ? FunctionSource::of(function_, instance_)
                                : std::nullopt;
        const InstancePlace* call = source ? function_.place_in(instance_, *own - 1) : nullptr;
        const Token* name = call != nullptr ? source->token_at(call->source) : nullptr;
        const SourceStatement* guard = name != nullptr ? source->statement_with(*name) : nullptr;
        if (guard == nullptr || guard->tokens[0] != "if" || source->may_be_macro(*name) ||
            function_.places_of(*own - 1)[0].instance != instance_)
            return false;
        return is_placed_in(marker, guard->tokens.subspan(past_brackets(guard->tokens, 1)));
    }

private:
    [[nodiscard]] bool is_own(const Row& row) const {
        return row.is_statement &&
               function_.origin_of_line({function_.unit.lines().file_name(row.file), row.line}) ==
                   function_.instances[instance_].origin;
    }

    static bool precedes(const Row& row, const Row& marker) {
        return row.address != marker.address || row.view < marker.view;
    }

    // The last of the instance's markers for which `counts` holds, if all paths have the same.
    [[nodiscard]] const Row* sole_marker(const std::function<bool(const Row&)>& counts) const {
        const std::vector<const Row*> found = last_markers(
            function_, at_, [&](const Row& row) { return is_own(row) && counts(row); });
        return found.size() == 1 ? found[0] : nullptr;
    }

    [[nodiscard]] bool has_code(const BranchText& branch) const {
        const std::multimap<u64, Flow::Index>& code = function_.instructions_of(instance_);
        return std::any_of(code.lower_bound(branch.first.first),
                           code.upper_bound(branch.last.first), [&](const auto& one) {
                               return branch.holds(
                                   function_.place_in(instance_, one.second)->source);
                           });
    }

    [[nodiscard]] std::optional<BranchText> branch_in_source(const FunctionSource& source,
                                                             const Row& marker) const {
        const Token* token = source.token_at(function_.unit.source_of(marker));
        if (token == nullptr)
            return std::nullopt;
        for (const SourceStatement& guard : source.statements() | std::views::reverse) {
            const bool is_if = guard.tokens[0] == "if";
            if (!guard.holds(*token) || (!is_if && guard.tokens[0] != "switch"))
                continue;
            if (is_constant(function_, source, condition_of(guard)))
                continue;
            const auto [first, second] =
                is_if ? source.branches_of(guard)
                      : std::pair(guard.tokens.subspan(past_brackets(guard.tokens, 1)), Tokens{});
            for (const Tokens branch : {first, second})
                if (!branch.empty() && is_part_of(*token, branch))
                    return BranchText{text_place(branch.front()), text_place(branch.back())};
        }
        return std::nullopt;
    }

    // The statements that are further right than the last one before them which is less indented.
    [[nodiscard]] std::optional<BranchText> branch_by_indentation(const Row& marker) const {
        const Row* guard = sole_marker(
            [&](const Row& row) { return precedes(row, marker) && row.column < marker.column; });
        if (guard == nullptr || guard->line > marker.line ||
            guard->line == function_.declaration_of(instance_).line || guard->column <= 1)
            return std::nullopt;
        BranchText branch{text_place(marker), {~u64{0}, 0}};
        for (const Row& row : function_.rows())
            if (row.file == marker.file && text_place(row) > text_place(*guard) && is_own(row)) {
                if (row.column > guard->column)
                    branch.first = std::min(branch.first, text_place(row));
                else if (row.line > marker.line)
                    branch.last = std::min(branch.last, {row.line, 0});
            }
        return branch;
    }

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    Flow::Index at_;
};

// Whether a binding follows a marker, of a call that `instance` makes, which stands before its
// test.
bool is_result_after_merged_test(const Function& function, size_t instance, Position bound) {
    for (const Row& row : function.rows_at(bound.address)) {
        const void* origin =
            row.is_statement && row.view < bound.view
                ? function.origin_of_line({function.unit.lines().file_name(row.file), row.line})
                : nullptr;
        for (size_t i = instance + 1; origin != nullptr && i < function.instances.size() &&
                                      function.instances[i].parent >= instance;
             i++)
            if (function.instances[i].parent == instance &&
                function.instances[i].origin == origin) {
                if (merged_test_before(function, i, row.position()) == MergedTest::Likely)
                    return true;
                break;
            }
    }
    return false;
}

} // namespace

bool may_lack_its_test(const Function& function, size_t instance, Position position) {
    const auto at = function.flow().index_of(position.address);
    const bool may_show = at && (function.unit.keeps_markers_of_removed_branches ||
                                 follows_call(function.flow(), *at));
    for (size_t own = instance; may_show; own = function.instances[own].parent) {
        const TestCheck check(function, own, at.value_or(0));
        if (const Row* marker = check.statement_at(position);
            marker != nullptr &&
            ((function.unit.keeps_markers_of_removed_branches && check.lacks_test(*marker)) ||
             check.ignores_result_of_test(*marker)))
            return true;
        // A call that has code is not from an empty branch of its caller.
        if (own == 0 || !function.instructions_of(own).empty())
            break;
    }
    return merged_test_before(function, instance, position) == MergedTest::Likely;
}

bool may_be_bound_without_test(const Function& function, size_t instance, Die variable,
                               Position position) {
    const std::vector<LocationRange> ranges = location_ranges(function, variable);
    const LocationRange* own = range_at(ranges, position);
    if (own != nullptr && is_result_after_merged_test(function, instance, own->begin))
        return true;
    return own != nullptr && function.unit.keeps_markers_of_removed_branches &&
           std::ranges::any_of(ranges, [&](const LocationRange& range) {
               const auto at =
                   range.begin.view != 0 && std::ranges::equal(range.expression, own->expression)
                       ? function.flow().index_of(range.begin.address)
                       : std::nullopt;
               const TestCheck check(function, instance, at.value_or(0));
               const Row* marker =
                   at ? check.statement_at({range.begin.address, range.begin.view - 1}) : nullptr;
               return marker != nullptr && check.lacks_test(*marker);
           });
}

} // namespace probec
