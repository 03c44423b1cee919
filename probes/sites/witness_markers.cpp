#include "probes/sites/witness_markers.h"

#include "probes/sites/merged_code.h"
#include "probes/sites/open_tests.h"
#include "probes/sites/threaded_jumps.h"
#include "probes/sites/unique_actions.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

// How many of the nearest statements are looked at. A region's first is looked at too.
constexpr size_t most_witnesses = 4;

bool are_of(const Markers& markers, size_t instance) {
    return !markers.empty() && std::ranges::all_of(markers, [&](const Candidate& one) {
        return one.instance == instance && !one.skipped &&
               (!one.doubt || one.doubt == Reason::SharedAddress);
    });
}

bool tests_each_turn(const SourceStatement& statement) {
    const Tokens tokens = statement.tokens;
    if (tokens[0] == "while")
        return tokens.size() > 2 && tokens[2] != "1" && tokens[2] != "true";
    const auto first_end = std::ranges::find(tokens, ";", &Token::text);
    return tokens[0] == "for" && tokens.end() - first_end > 1 && first_end[1] != ";" &&
           first_end[1].line == tokens[0].line;
}

// A loop without a test has its own marker in place of that one's.
bool may_mark_each_turn(const SourceStatement& loop) {
    return loop.tokens[0] != "do" && !tests_each_turn(loop);
}

// Which other statements' markers are on the paths to a marker.
class PathsToMarker {
public:
    PathsToMarker(const Candidate& marker, Flow::Index at)
        : function_(*marker.function), flow_(function_.flow()), at_(at),
          last_(marker.only_from.empty() ? at : marker.only_from[0]),
          files_(files_of(function_, marker.instance)) {}

    [[nodiscard]] bool all_pass(const SourceStatement& dominator) const {
        const auto passes = [&](Flow::Index at) { return marks_line(at, dominator); };
        return passes(at_) || passes(last_) || !flow_.is_reached_without(last_, passes);
    }

    // Whether one comes from the marker's `own` statement, without passing `dominator` again.
    [[nodiscard]] bool repeat(const SourceStatement& own, const SourceStatement& dominator) const {
        if (dominator.loops + (tests_each_turn(dominator) ? 1 : 0) < own.loops ||
            marks_line(at_, dominator) || marks_line(last_, dominator))
            return false;
        bool repeats = false;
        bool meets_dominator = false;
        flow_.walk_back(last_, [&](Flow::Index at) {
            const bool is_dominator = marks_line(at, dominator);
            meets_dominator |= is_dominator;
            repeats |= last_view(at, own, own.tokens[0].column) > last_view(at, dominator);
            return !is_dominator;
        });
        return repeats && meets_dominator;
    }

    // The other way round: whether a copy of the marker follows it so. GCC moves the markers that
    // begin one branch to before the test, if the other branch begins with the same instruction.
    [[nodiscard]] bool go_on_to_copy(const SourceStatement& own, u64 first_line,
                                     u64 last_line) const {
        if (own.loops != 0 || last_ != at_)
            return false;
        const auto is_earlier = [&](const Row& row) {
            return row.line >= first_line && text_place(row) < text_place(own.tokens[0]);
        };
        const auto is_later = [&](const Row& row) {
            return row.line > own.tokens.back().line && row.line <= last_line;
        };
        const auto marks = [&](Flow::Index at, const auto& is_wanted) {
            return std::ranges::any_of(
                function_.rows_at(flow_.instructions()[at].address), [&](const Row& row) {
                    return row.is_statement && std::ranges::count(files_, row.file) != 0 &&
                           is_wanted(row);
                });
        };
        bool found = false;
        flow_.walk_on(at_, [&](Flow::Index at) {
            if (found || flow_.rank(at) <= flow_.rank(at_) || marks(at, is_earlier))
                return false;
            found = marks_line(at, own, own.tokens[0].column);
            return !found && !marks(at, is_later);
        });
        return found;
    }

    // Whether one comes from a marker in `origin`, with no other of the function's since but those
    // in `own`.
    [[nodiscard]] bool come_from(Tokens origin, Tokens own, const FunctionSource& source) const {
        bool found = false;
        const auto goes_on = [&](Flow::Index at) {
            for (const Row& row :
                 function_.rows_at(flow_.instructions()[at].address) | std::views::reverse) {
                const auto is_in = [&](Tokens part) {
                    return text_place(part.front()) <= text_place(row) &&
                           text_place(row) <= text_place(part.back());
                };
                if (row.is_statement && std::ranges::count(files_, row.file) != 0 &&
                    row.line >= source.first_line() && row.line <= source.last_line() &&
                    !is_in(own)) {
                    found |= is_in(origin);
                    return false;
                }
            }
            return !found;
        };
        if (goes_on(last_))
            flow_.walk_back(last_, goes_on);
        return found;
    }

    // Whether the test of an `if` has begun in the marker's own block, and has computed something
    // and decided nothing. GCC leaves the markers of a branch so when it joins two tests.
    [[nodiscard]] bool skip_test_of(const SourceStatement& guard, const FunctionSource& source,
                                    size_t instance) const {
        const Tokens head = source.region_of(guard.tokens[0]).statement;
        // The statements of a macro in the test have its place too, and can follow its branches.
        const auto begins_guard = [&](Flow::Index at) { return marks_line(at, guard); };
        if (std::ranges::any_of(head,
                                [&](const Token& token) { return source.may_be_macro(token); }) &&
            !flow_.is_reached_without(flow_.basic_block_start(at_), begins_guard))
            return false;
        bool has_begun = false;
        bool computes = false;
        for (Flow::Index at = flow_.basic_block_start(at_); at <= at_ && !head.empty(); at++) {
            has_begun |= marks_line(at, guard);
            const InstancePlace* place = has_begun ? function_.place_in(instance, at) : nullptr;
            if (place == nullptr || place->source.line < head.front().line ||
                place->source.line > head.back().line)
                continue;
            if (flow_.instructions()[at].kind != Instruction::Kind::Plain ||
                flow_.effects(at).stores)
                return false;
            computes = true;
        }
        return computes;
    }

private:
    // Of the statement's markers at an instruction, if it has any.
    [[nodiscard]] std::optional<u64> last_view(Flow::Index at, const SourceStatement& statement,
                                               std::optional<u64> column = std::nullopt) const {
        std::optional<u64> view;
        for (const Row& row : function_.rows_at(flow_.instructions()[at].address))
            if (row.is_statement && row.line == statement.tokens[0].line &&
                row.column == column.value_or(row.column) &&
                std::ranges::count(files_, row.file) != 0)
                view = row.view;
        return view;
    }
    [[nodiscard]] bool marks_line(Flow::Index at, const SourceStatement& statement,
                                  std::optional<u64> column = std::nullopt) const {
        return last_view(at, statement, column).has_value();
    }

    const Function& function_;
    const Flow& flow_;
    Flow::Index at_;
    Flow::Index last_; // that is on all the paths
    std::vector<u32> files_;
};

} // namespace

Markers WitnessMarkers::markers_of(size_t instance, const FunctionSource& source,
                                   const SourceStatement& statement) {
    const u64 line = statement.tokens[0].line;
    if (source.first_statement_on(line) != &statement || line == source.first_line())
        return {};
    Markers own;
    std::ranges::copy_if(unchecked_statements(function_, files_of(function_, instance), line),
                         std::back_inserter(own), [&](const Candidate& one) {
                             return one.instance == instance || !one.has_instance();
                         });
    return own;
}

// Cases and branches that do the same are merged, and only one keeps its markers.
bool WitnessMarkers::has_unmarked_twin(size_t instance, const FunctionSource& source,
                                       const SourceStatement& choice,
                                       const SourceStatement& statement) {
    // Arguments that are spelt differently may be equal.
    const auto is_alike = [&](Tokens other) {
        return std::ranges::equal(other, statement.tokens) ||
               (other[0] == statement.tokens[0].text && is_call(source, other[0]) &&
                !function_.image.symbols().named(other[0].text).empty());
    };
    return statement.tokens[0] != "break" &&
           std::ranges::any_of(source.statements(), [&](const SourceStatement& other) {
               return &other != &statement && other.tokens.data() > choice.tokens.data() &&
                      other.tokens.data() < &choice.tokens.back() && is_alike(other.tokens) &&
                      markers_of(instance, source, other).empty();
           });
}

bool WitnessMarkers::follows_dominator(const Candidate& marker, const SourceStatement& statement) {
    if (precedes_unique_action(marker, statement))
        return true;
    const Flow& flow = function_.flow();
    const auto source = FunctionSource::of(function_, marker.instance);
    const auto at = flow.index_of(marker.position.address);
    for (auto index = statement.dominator; source && at && index;
         index = source->statements()[*index].dominator) {
        const SourceStatement& dominator = source->statements()[*index];
        const Markers before = markers_of(marker.instance, *source, dominator);
        const PathsToMarker paths(marker, *at);
        if (before.empty() && tests_each_turn(dominator) && paths.repeat(statement, dominator))
            return false;
        if (before.empty())
            continue;
        // The two may have been merged with other code together.
        for (const Candidate& one : before)
            if (const auto own = flow.index_of(one.position.address);
                own && one.has_instance() && one.only_from.empty() &&
                one.position < marker.position && dominator.region == statement.region &&
                flow.basic_block_start(*own) ==
                    flow.basic_block_start(marker.only_from.empty() ? *at : marker.only_from[0]))
                return follows_dominator(one, dominator);
        if (is_one_of(dominator.tokens[0].text, {"switch", "if"}) &&
            dominator.holds(statement.tokens[0]) &&
            has_unmarked_twin(marker.instance, *source, dominator, statement))
            return false;
        if (dominator.tokens[0] == "if" && dominator.region != statement.region &&
            paths.skip_test_of(dominator, *source, marker.instance))
            return false;
        // All the statements of a macro have one place.
        return (paths.all_pass(dominator) ||
                is_reached_by_threading(marker, *source, statement, dominator)) &&
               (source->may_be_macro(statement.tokens[0]) || !paths.repeat(statement, dominator));
    }
    return true;
}

// The two branches of an `if` share their end if it is alike, with all the blocks in it.
bool WitnessMarkers::is_entered_from_other_branch(const Candidate& marker,
                                                  const SourceStatement& statement) const {
    const auto source = FunctionSource::of(function_, marker.instance);
    const auto at = function_.flow().index_of(marker.position.address);
    if (!source || !at)
        return false;
    const PathsToMarker paths(marker, *at);
    return std::ranges::any_of(source->statements(), [&](const SourceStatement& choice) {
        if (choice.tokens[0] != "if" || &choice == &statement || !choice.holds(statement.tokens[0]))
            return false;
        const auto [first, second] = source->branches_of(choice);
        const bool is_in_first = statement.tokens.data() < second.data();
        return !second.empty() &&
               paths.come_from(is_in_first ? second : first, is_in_first ? first : second, *source);
    });
}

bool WitnessMarkers::precedes_copy(const Candidate& marker,
                                   const SourceStatement& statement) const {
    const auto source = FunctionSource::of(function_, marker.instance);
    const auto at = function_.flow().index_of(marker.position.address);
    return source && at && !source->may_be_macro(statement.tokens[0]) &&
           PathsToMarker(marker, *at)
               .go_on_to_copy(statement, function_.declaration_of(marker.instance).line,
                              source->last_line());
}

bool WitnessMarkers::is_in_place(const Candidate& marker, const SourceStatement& statement) {
    return follows_dominator(marker, statement) &&
           !is_entered_from_other_branch(marker, statement) &&
           !is_entered_from_elsewhere(marker, statement) && !precedes_copy(marker, statement);
}

Markers WitnessMarkers::dominated_by(size_t instance, const SourceStatement& statement) {
    const auto source = FunctionSource::of(function_, instance);
    const std::span<const SourceStatement> all =
        source ? source->statements() : std::span<const SourceStatement>{};
    Markers found;
    std::set<size_t> passed{static_cast<size_t>(&statement - all.data())};
    for (size_t i = *passed.begin() + 1;
         source && i < all.size() && passed.size() <= most_witnesses; i++) {
        if (!passed.contains(all[i].dominator.value_or(i)))
            continue;
        const Markers own = markers_of(instance, *source, all[i]);
        if (own.empty() || all[i].region == statement.region)
            passed.insert(i);
        if (are_of(own, instance))
            std::ranges::copy(own, std::back_inserter(found));
    }
    return found;
}

void WitnessMarkers::gather(size_t instance, u32 region, const Token* end,
                            std::vector<Markers>& found) {
    const auto source = FunctionSource::of(function_, instance);
    if (!source)
        return;
    std::vector<const SourceStatement*> earlier;
    for (const SourceStatement& statement : source->statements())
        if (statement.region == region && statement.tokens.data() < end &&
            !source->is_macro_loop(statement))
            earlier.push_back(&statement);
    if (earlier.size() > most_witnesses)
        earlier.erase(earlier.begin() + 1, earlier.end() - most_witnesses);
    for (const SourceStatement* statement : earlier | std::views::reverse) {
        Markers markers = markers_of(instance, *source, *statement);
        // A later marker on the line, such as a loop's test, may run more or less often.
        const auto is_at_start = [&](const Candidate& one) {
            return std::ranges::any_of(function_.rows_at(one.position.address),
                                       [&](const Row& row) {
                                           return row.position() == one.position &&
                                                  row.column == statement->tokens[0].column;
                                       });
        };
        if (!are_of(markers, instance) || !std::ranges::all_of(markers, is_at_start) ||
            (statement->is_loop() &&
             (std::ranges::any_of(markers, is_at_loop_header) || may_mark_each_turn(*statement))))
            continue;
        for (Candidate& one : markers)
            if (!one.doubt && !is_in_place(one, *statement))
                one.doubt = Reason::SharedAddress;
        found.push_back(std::move(markers));
    }
    if (region != SourceRegion::once_per_call)
        return;
    if (Markers entries = unchecked_entries(function_, instance); are_of(entries, instance))
        found.push_back(std::move(entries));
    gather_in_caller(instance, found);
}

void WitnessMarkers::gather_in_caller(size_t instance, std::vector<Markers>& found) {
    const size_t caller = function_.instances[instance].parent;
    const auto source = instance != 0 ? FunctionSource::of(function_, caller) : std::nullopt;
    if (const Token* call = source ? source->call_of(instance) : nullptr)
        gather(caller, source->region_of(*call).id, call + 1, found);
}

std::vector<Markers> WitnessMarkers::before(size_t instance, const SourceStatement& statement) {
    std::vector<Markers> found;
    gather(instance, statement.region, statement.tokens.data(), found);
    return found;
}

std::vector<Markers> WitnessMarkers::before_call(size_t instance) {
    std::vector<Markers> found;
    gather_in_caller(instance, found);
    return found;
}

} // namespace probec
