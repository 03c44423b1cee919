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
        const std::vector<u32> files = files_of(function_, marker.instance);
        const auto begins_it = [&](Flow::Index one) {
            return std::ranges::any_of(
                function_.rows_at(flow.instructions()[one].address), [&](const Row& row) {
                    return row.is_statement && row.line == dominator.tokens[0].line &&
                           std::ranges::count(files, row.file) != 0;
                });
        };
        return begins_it(*at) ||
               (marker.only_from.empty()
                    ? !flow.is_reached_without(*at, begins_it)
                    : begins_it(marker.only_from[0]) ||
                          !flow.is_reached_without(marker.only_from[0], begins_it));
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
