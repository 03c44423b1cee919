#include "probes/sites/witness_markers.h"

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
            repeats |= !is_dominator && marks_line(at, own, own.tokens[0].column);
            return !is_dominator;
        });
        return repeats && meets_dominator;
    }

private:
    [[nodiscard]] bool marks_line(Flow::Index at, const SourceStatement& statement,
                                  std::optional<u64> column = std::nullopt) const {
        return std::ranges::any_of(
            function_.rows_at(flow_.instructions()[at].address), [&](const Row& row) {
                return row.is_statement && row.line == statement.tokens[0].line &&
                       row.column == column.value_or(row.column) &&
                       std::ranges::count(files_, row.file) != 0;
            });
    }

    const Function& function_;
    const Flow& flow_;
    Flow::Index at_;
    Flow::Index last_; // that is on all the paths
    std::vector<u32> files_;
};

} // namespace

bool is_split(const Function& function, size_t instance) {
    const Instance& own = function.instances[instance];
    if (instance == 0 ? function.symbol_name().is_piece
                      : function.unit.call_of(own.die) == function.unit.declaration_of(own.die))
        return true;
    const auto goes_to_part = [&](const Instruction& jump) {
        return jump.target != 0 && !covers(function.ranges(), jump.target) &&
               std::ranges::any_of(function.image.symbols().functions_at(jump.target),
                                   [&](const Symbol* target) {
                                       const SymbolName name = parse_symbol_name(target->name);
                                       return name.is_piece && name.function == name_of(own.die);
                                   });
    };
    return std::ranges::any_of(function.instances | std::views::drop(1),
                               [&](const Instance& child) {
                                   return child.parent == instance && child.origin == own.origin;
                               }) ||
           std::ranges::any_of(function.flow().instructions(), goes_to_part);
}

Markers WitnessMarkers::markers_of(size_t instance, const FunctionSource& source,
                                   const SourceStatement& statement) {
    const u64 line = statement.tokens[0].line;
    if (source.first_statement_on(line) != &statement || line == source.first_line())
        return {};
    const auto [known, is_new] = lines_.try_emplace({function_.instances[instance].origin, line});
    if (is_new)
        known->second = unchecked_statements(function_, files_of(function_, instance), line);
    Markers own;
    std::ranges::copy_if(known->second, std::back_inserter(own), [&](const Candidate& one) {
        return one.instance == instance || !one.has_instance();
    });
    return own;
}

// Cases that do the same are merged, and only one keeps its markers.
bool WitnessMarkers::has_unmarked_twin(size_t instance, const FunctionSource& source,
                                       const SourceStatement& choice,
                                       const SourceStatement& statement) {
    return statement.tokens[0] != "break" &&
           std::ranges::any_of(source.statements(), [&](const SourceStatement& other) {
               return &other != &statement && other.tokens.data() > choice.tokens.data() &&
                      other.tokens.data() < &choice.tokens.back() &&
                      std::ranges::equal(other.tokens, statement.tokens) &&
                      markers_of(instance, source, other).empty();
           });
}

bool WitnessMarkers::follows_dominator(const Candidate& marker, const SourceStatement& statement) {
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
                flow.basic_block_start(*own) == flow.basic_block_start(*at))
                return follows_dominator(one, dominator);
        if (dominator.tokens[0] == "switch" &&
            has_unmarked_twin(marker.instance, *source, dominator, statement))
            return false;
        return paths.all_pass(dominator) && !paths.repeat(statement, dominator);
    }
    return true;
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
        if (statement.region == region && statement.tokens.data() < end)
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
        if (!are_of(markers, instance) || !std::ranges::all_of(markers, is_at_start))
            continue;
        for (Candidate& one : markers)
            if (!one.doubt && !follows_dominator(one, *statement))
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
