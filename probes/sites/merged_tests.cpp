#include "probes/sites/merged_tests.h"

#include "probes/sites/candidate.h"
#include "probes/sites/code_effects.h"
#include "probes/sites/open_tests.h"
#include "probes/sites/source_routes.h"

#include <algorithm>

namespace probec {
namespace {

class MergeCheck {
public:
    MergeCheck(const Function& function, size_t instance, const FunctionSource& source,
               Position position, Flow::Index at)
        : function_(function), flow_(function.flow()), instance_(instance), source_(source),
          position_(position), at_(at) {}

    // Goes back over what runs as often as the marker, to a test that the source may leave by
    // another way. `place` begins the marker's statement, or its call.
    [[nodiscard]] MergedTest before(const Token& place) const {
        std::vector<Flow::Index> passed = flow_.rest_of_block(at_);
        if (precedes_branch_of_earlier_test(place, passed))
            return MergedTest::Likely;
        MergedTest found = MergedTest::None;
        bool is_straight = true; // nothing has been decided from `at` to the marker
        for (Flow::Index at = at_; function_.frequencies().are_equal(at, at_);
             at = flow_.dominator_of(at)) {
            passed.push_back(at);
            is_straight &= at == at_ || !chooses(function_, at);
            for (const Row& row : function_.rows_at(flow_.instructions()[at].address))
                if (row.is_statement && (at != at_ || row.view < position_.view))
                    found = std::max(found, state_at(row, place, passed, is_straight));
            if (at != at_ && is_straight && calls_for_test(at, place))
                found = MergedTest::Likely;
            // A marker at a join may be that of only one path; see joins.h.
            if (found == MergedTest::Likely || flow_.dominator_of(at) == at || flow_.is_join(at_))
                break;
        }
        return found;
    }

private:
    // The marker of a block with one instruction goes with that, when it is made ahead of the test.
    [[nodiscard]] bool precedes_branch_of_earlier_test(const Token& place,
                                                       const std::vector<Flow::Index>& rest) const {
        const InstancePlace* branch =
            flow_.instructions()[rest.back()].kind == Instruction::Kind::Branch
                ? function_.place_in(instance_, rest.back())
                : nullptr;
        const Token* token = branch != nullptr ? source_.token_at(branch->source) : nullptr;
        const SourceStatement* test = token != nullptr ? source_.statement_with(*token) : nullptr;
        if (test == nullptr || token >= &place || test == source_.statement_with(place) ||
            !is_one_of(test->tokens[0].text, {"if", "switch"}) ||
            test->region == region_of(place) || source_.region_of(place).loops != 0)
            return false;
        return std::ranges::none_of(rest, [&](Flow::Index at) {
            return calls_or_stores(flow_, at) ||
                   std::ranges::any_of(
                       function_.rows_at(flow_.instructions()[at].address), [&](const Row& row) {
                           return source_.has_marker(instance_, row) &&
                                  row.position() > position_ && row.line <= token->line;
                       });
        });
    }

    [[nodiscard]] MergedTest state_at(const Row& row, const Token& place,
                                      const std::vector<Flow::Index>& passed,
                                      bool is_straight) const {
        const auto is_open = [&](Tokens test) {
            return is_open_test(function_, instance_, source_, test, row.position());
        };
        const auto is_left_undecided = [&](Tokens test) {
            return is_straight && !test.empty() &&
                   state_of(test, passed, true) != MergedTest::None &&
                   may_be_merged_into_next(test);
        };
        if (const Tokens test = test_at(row, place); !test.empty())
            return is_left_undecided(test) && is_open(test) ? MergedTest::Likely
                                                            : state_of(test, passed, is_straight);
        const Tokens loop_test = loop_test_at(row, place);
        const bool is_merged =
            loop_test.empty() ? is_straight && is_left_undecided(test_of_open_result(row, place))
                              : is_left_undecided(loop_test) && is_open(loop_test);
        return is_merged ? MergedTest::Likely : MergedTest::None;
    }

    // The marker's block must go on to decide something, or have no more of the instance's code. A
    // load that may fault is not made ahead of a test, but a merged test's own loads have the line
    // of its branch.
    [[nodiscard]] bool may_be_merged_into_next(Tokens test) const {
        const std::vector<Flow::Index> rest = flow_.rest_of_block(at_);
        if (std::ranges::none_of(rest, [&](Flow::Index at) { return chooses(function_, at); }) &&
            std::ranges::any_of(rest,
                                [&](Flow::Index at) { return function_.place_in(instance_, at); }))
            return false;
        const bool may_load = std::ranges::any_of(test, [&](const Token& token) {
            return is_one_of(token.text, {"->", "[", "*"}) || is_call(source_, token);
        });
        return std::ranges::none_of(rest, [&](Flow::Index at) {
            const InstancePlace* place = function_.place_in(instance_, at);
            return loads_through_pointer(function_, at) && place != nullptr &&
                   text_place(place->source) > text_place(test.back()) &&
                   (!may_load || function_.lines_at(flow_.instructions()[at].address) !=
                                     function_.lines_at(flow_.instructions()[rest.back()].address));
        });
    }

    // The condition of a loop that has `place` in its body, if the row is its marker.
    [[nodiscard]] Tokens loop_test_at(const Row& row, const Token& place) const {
        const SourceStatement* loop =
            source_.has_marker(instance_, row) ? source_.first_statement_on(row.line) : nullptr;
        if (loop == nullptr || !is_one_of(loop->tokens[0].text, {"for", "while"}) ||
            !loop->holds(place))
            return {};
        const Tokens head = loop->tokens.first(past_brackets(loop->tokens, 1));
        const std::vector<Tokens> clauses = operands_of(head.subspan(2, head.size() - 3), ";");
        const Tokens test = clauses[clauses.size() / 2];
        return !test.empty() && is_placed_in(row, test) && !is_part_of(place, head) ? test
                                                                                    : Tokens{};
    }

    // The test, as from test_at(), that has a token before `place`.
    [[nodiscard]] Tokens test_with(const Token* token, const Token& place) const {
        const SourceStatement* statement =
            token != nullptr && token < &place ? source_.statement_with(*token) : nullptr;
        const Tokens test = statement != nullptr ? test_of(*statement, place) : Tokens{};
        return !test.empty() && is_part_of(*token, test) &&
                       source_.region_of(*token).id != region_of(place) &&
                       is_decided_by_call(source_, test, *token)
                   ? test
                   : Tokens{};
    }

    // The test that an inlined call decides, if the row is of its `return`, and that is open.
    [[nodiscard]] Tokens test_of_open_result(const Row& row, const Token& place) const {
        const void* origin =
            function_.origin_of_line({function_.unit.lines().file_name(row.file), row.line});
        for (size_t i = instance_ + 1;
             i < function_.instances.size() && function_.instances[i].parent >= instance_; i++) {
            const Instance& call = function_.instances[i];
            if (call.parent != instance_ || call.origin != origin)
                continue;
            const auto callee = FunctionSource::of(function_, i);
            const Tokens result = callee ? callee->statement_at(row.line) : Tokens{};
            if (!callee || result.empty() || result[0] != "return")
                break;
            const Token* name = source_.call_of(i, true);
            const Tokens test =
                name != nullptr && *name == name_of(call.die) ? test_with(name, place) : Tokens{};
            if (!test.empty() && is_open_test(function_, i, *callee, result, row.position()))
                return test;
        }
        return {};
    }

    // Whether the instruction calls a function whose result decides a test.
    [[nodiscard]] bool calls_for_test(Flow::Index at, const Token& place) const {
        if (flow_.instructions()[at].kind != Instruction::Kind::Call)
            return false;
        const std::vector<InstancePlace>& places = function_.places_of(at);
        return !places.empty() && places[0].instance == instance_ &&
               !test_with(source_.token_at(places[0].source), place).empty();
    }

    // The head of an `if`, or what precedes `place` in its own statement, as in `a && f()`. Empty
    // if `place` runs as often as the row's statement.
    [[nodiscard]] Tokens test_at(const Row& row, const Token& place) const {
        const SourceStatement* statement =
            source_.has_marker(instance_, row) ? source_.first_statement_on(row.line) : nullptr;
        return statement != nullptr && statement->tokens[0].column == row.column
                   ? test_of(*statement, place)
                   : Tokens{};
    }

    [[nodiscard]] Tokens test_of(const SourceStatement& statement, const Token& place) const {
        if (statement.region == region_of(place))
            return {};
        const Tokens text = statement.tokens;
        if (&statement == source_.statement_with(place))
            return statement.is_loop() ? Tokens{} : Tokens(text.data(), &place);
        return is_one_of(text[0].text, {"if", "switch"}) ? text.first(past_brackets(text, 1))
                                                         : Tokens{};
    }

    // A loop's head has no region of its own to compare.
    [[nodiscard]] u32 region_of(const Token& place) const {
        const SourceStatement* statement = source_.statement_with(place);
        return statement != nullptr && source_.region_of(place).statement.empty()
                   ? statement->region
                   : source_.region_of(place).id;
    }

    // A later store or call is never made ahead of its test.
    [[nodiscard]] MergedTest state_of(Tokens test, const std::vector<Flow::Index>& passed,
                                      bool is_straight) const {
        const auto depends_on_test = [&](const LineAndColumn& later) {
            const Token* token = source_.token_at(later);
            const SourceStatement* own = source_.statement_with(test[0]);
            return !is_straight || token == nullptr || own == nullptr ||
                   region_of(*token) != own->region;
        };
        if (test[0] == "switch" && !is_straight)
            return MergedTest::None;
        MergedTest found = MergedTest::Possible;
        for (const Flow::Index at : passed) {
            const InstancePlace* place = function_.place_in(instance_, at);
            if (place == nullptr || text_place(place->source) < text_place(test[0]))
                continue;
            if (text_place(place->source) <= text_place(test.back()))
                found = MergedTest::Likely;
            else if (calls_or_stores(flow_, at) && depends_on_test(place->source))
                return MergedTest::None;
        }
        return found;
    }

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    const FunctionSource& source_;
    Position position_;
    Flow::Index at_;
};

MergedTest find_merged_test(const Function& function, size_t instance, Position position) {
    const auto at = function.flow().index_of(position.address);
    const auto rows = function.rows_at(position.address);
    const auto marker = std::ranges::find(rows, position.view, &Row::view);
    if (!at || marker == rows.end() || !function.flow().complete() ||
        !function.flow().is_reachable(*at))
        return MergedTest::None;
    MergedTest found = MergedTest::None;
    LineAndColumn place = function.unit.source_of(*marker);
    for (size_t own = instance;; own = function.instances[own].parent) {
        const auto source = FunctionSource::of(function, own);
        const Token* token = source ? source->token_at(place) : nullptr;
        if (source && token != nullptr &&
            source->region_of(*token).id != SourceRegion::once_per_call)
            found =
                std::max(found, MergeCheck(function, own, *source, position, *at).before(*token));
        if (own == 0)
            return found;
        place = function.unit.call_of(function.instances[own].die);
    }
}

} // namespace

MergedTest merged_test_before(const Function& function, size_t instance, Position position) {
    const auto [known, is_new] =
        KnownCandidates::of(function).merged_tests.try_emplace({instance, position});
    if (is_new)
        known->second = find_merged_test(function, instance, position);
    return known->second;
}

} // namespace probec
