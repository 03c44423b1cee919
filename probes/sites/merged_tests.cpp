#include "probes/sites/merged_tests.h"

#include "probes/sites/function_source.h"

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
        MergedTest found = MergedTest::None;
        for (Flow::Index at = at_; function_.frequencies().are_equal(at, at_);
             at = flow_.dominator_of(at)) {
            passed.push_back(at);
            for (const Row& row : function_.rows_at(flow_.instructions()[at].address))
                if (const Tokens test = test_at(row, place);
                    !test.empty() && (at != at_ || row.view < position_.view))
                    found = std::max(found, state_of(test, passed));
            // A marker at a join may be that of only one path; see joins.h.
            if (found == MergedTest::WithCode || flow_.dominator_of(at) == at || flow_.is_join(at_))
                break;
        }
        return found;
    }

private:
    // The head of an `if`, or what precedes `place` in its own statement, as in `a && f()`. Empty
    // if `place` runs as often as the row's statement.
    [[nodiscard]] Tokens test_at(const Row& row, const Token& place) const {
        const SourceStatement* statement =
            source_.has_marker(instance_, row) ? source_.first_statement_on(row.line) : nullptr;
        if (statement == nullptr || statement->tokens[0].column != row.column ||
            statement->region == region_of(place))
            return {};
        const Tokens text = statement->tokens;
        if (statement == source_.statement_with(place))
            return statement->is_loop() ? Tokens{} : Tokens(text.data(), &place);
        return text[0] == "if" ? text.first(past_brackets(text, 1)) : Tokens{};
    }

    // A loop's head has no region of its own to compare.
    [[nodiscard]] u32 region_of(const Token& place) const {
        const SourceStatement* statement = source_.statement_with(place);
        return statement != nullptr && source_.region_of(place).statement.empty()
                   ? statement->region
                   : source_.region_of(place).id;
    }

    // A later store or call is never made ahead of its test.
    [[nodiscard]] MergedTest state_of(Tokens test, const std::vector<Flow::Index>& passed) const {
        MergedTest found = MergedTest::WithoutCode;
        for (const Flow::Index at : passed) {
            const InstancePlace* place = function_.place_in(instance_, at);
            if (place == nullptr || text_place(place->source) < text_place(test[0]))
                continue;
            if (text_place(place->source) <= text_place(test.back()))
                found = MergedTest::WithCode;
            else if (flow_.instructions()[at].kind == Instruction::Kind::Call ||
                     (flow_.effects(at).stores && !flow_.effects(at).uses_stack))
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

} // namespace

MergedTest merged_test_before(const Function& function, size_t instance, Position position) {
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

} // namespace probec
