#include "probes/sites/entry_markers.h"

#include "probes/sites/joins.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

// In a function that a macro defines, every DIE and row has the macro's own line and column.
bool may_be_from_a_macro(const Unit& unit, Die die) {
    for (const Die child : Children(origin_of(die)))
        if (tag_of(child) == DW_TAG_formal_parameter)
            return unit.declaration_of(child) == unit.declaration_of(die);
    return true;
}

class MarkerSearch {
public:
    MarkerSearch(const Function& function, size_t instance)
        : function_(function), flow_(function.flow()), unit_(function.unit),
          self_(function.instances[instance]), declared_(unit_.declaration_of(self_.die)) {}

    std::vector<EntryMarker> find() {
        for (size_t i = 0; i < function_.instances.size(); i++) {
            if (function_.instances[i].origin != self_.origin)
                continue;
            if (const auto position = function_.marked_entry(i))
                add({*position, i});
            if (i != 0)
                calls_.push_back(i);
        }
        std::vector<std::pair<Flow::Index, const Row*>> others;
        for (const Row& row : function_.rows())
            if (row.line == declared_.line && row.is_statement &&
                unit_.source_of(row) == declared_ && !entries_.contains(row.position()))
                if (const auto at = flow_.index_of(row.address); at && flow_.is_reachable(*at))
                    others.emplace_back(*at, &row);
        std::ranges::stable_sort(others, {},
                                 [&](const auto& one) { return flow_.rank(one.first); });
        const bool is_from_macro = !others.empty() && may_be_from_a_macro(unit_, self_.die);
        const bool has_siblings = is_from_macro && add_siblings();
        for (const auto& [at, row] : others)
            if (const bool is_certain =
                    !is_from_macro || begins_a_call(at, *row) || follows_other_functions(at, *row);
                !entries_.contains(row->position()) &&
                (is_certain || (!has_siblings && !follows_an_entry(at, *row))))
                add({row->position(), call_at(at, *row), is_certain});
        return std::move(found_);
    }

private:
    void add(const EntryMarker& marker) {
        found_.push_back(marker);
        entries_.insert(marker.position);
    }

    // One macro may define several functions, whose rows are then all alike. False if it did not.
    bool add_siblings() {
        bool has_any = false;
        for (size_t i = 0; i < function_.instances.size(); i++)
            if (function_.instances[i].origin != self_.origin &&
                function_.declaration_of(i) == declared_) {
                entries_.insert(function_.marked_entry(i).value_or(Position{}));
                has_any = true;
            }
        return has_any;
    }

    [[nodiscard]] std::vector<const Row*> markers_before(Flow::Index at, const Row& row) const {
        for (const Row& earlier : function_.rows_at(row.address) | std::views::reverse)
            if (earlier.is_statement && earlier.view < row.view)
                return {&earlier};
        std::vector<const Row*> all;
        for (const Flow::Index from : flow_.predecessors(at))
            std::ranges::copy(last_markers(function_, from), std::back_inserter(all));
        return all;
    }

    // Whether the statement that makes `call` is the last to have begun.
    [[nodiscard]] bool is_made_by(size_t call, const std::vector<const Row*>& markers) const {
        const LineAndColumn source = unit_.call_of(function_.instances[call].die);
        return !markers.empty() && source.line != declared_.line &&
               std::ranges::all_of(markers, [&](const Row* row) {
                   return row->line == source.line &&
                          unit_.source_of(*row).file_name == source.file_name;
               });
    }

    [[nodiscard]] bool begins_a_call(Flow::Index at, const Row& row) const {
        const std::vector<const Row*> markers = markers_before(at, row);
        return std::ranges::any_of(calls_, [&](size_t call) { return is_made_by(call, markers); });
    }

    // Whether the function's code begins here, after markers of none that the same macro defines.
    [[nodiscard]] bool follows_other_functions(Flow::Index at, const Row& row) const {
        const std::vector<const Row*> markers = markers_before(at, row);
        if (markers.empty() ||
            entries_.lower_bound({row.address, 0}) != entries_.upper_bound({row.address}))
            return false;
        bool has_code = false;
        for (size_t i = 0; i < function_.instances.size(); i++) {
            if (function_.declaration_of(i) != declared_)
                continue;
            const bool is_here = std::ranges::any_of(flow_.rest_of_block(at), [&](Flow::Index own) {
                return covers(function_.ranges(i), flow_.instructions()[own].address);
            });
            const auto is_within = [&](const Row* earlier) {
                return unit_.source_of(*earlier) == declared_ || function_.is_within(*earlier, i);
            };
            if ((is_here && function_.instances[i].origin != self_.origin) ||
                std::ranges::any_of(markers, is_within))
                return false;
            has_code |= is_here;
        }
        return has_code;
    }

    [[nodiscard]] bool follows_an_entry(Flow::Index at, const Row& row) const {
        const auto has_entry_before = [&](Position position) {
            return entries_.lower_bound({position.address, 0}) != entries_.lower_bound(position);
        };
        return has_entry_before(row.position()) ||
               !flow_.is_reached_without(at, [&](Flow::Index before) {
                   return has_entry_before({flow_.instructions()[before].address});
               });
    }

    [[nodiscard]] bool starts_tracking(size_t call, Position position) const {
        return std::ranges::any_of(function_.variables_of(call), [&](Die variable) {
            return std::ranges::count(location_ranges(function_, variable), position,
                                      &LocationRange::begin) != 0;
        });
    }

    [[nodiscard]] std::optional<size_t> call_at(Flow::Index at, const Row& row) const {
        const std::vector<const Row*> markers = markers_before(at, row);
        const std::function<bool(size_t)> signs[] = {
            [&](size_t call) { return function_.tracks_variable(call, row.position()); },
            [&](size_t call) { return starts_tracking(call, row.position()); },
            [&](size_t call) { return is_made_by(call, markers); },
            [&](size_t call) {
                return std::ranges::any_of(flow_.rest_of_block(at), [&](Flow::Index own) {
                    return covers(function_.ranges(call), flow_.instructions()[own].address);
                });
            }};
        std::vector<size_t> left = calls_;
        for (const auto& sign : signs) {
            if (left.size() == 1)
                break;
            std::vector<size_t> fitting;
            std::ranges::copy_if(left, std::back_inserter(fitting), sign);
            if (!fitting.empty())
                left = std::move(fitting);
        }
        return left.size() == 1 ? std::optional(left[0]) : std::nullopt;
    }

    const Function& function_;
    const Flow& flow_;
    const Unit& unit_;
    const Instance& self_;
    LineAndColumn declared_;
    std::vector<size_t> calls_;
    std::vector<EntryMarker> found_;
    std::set<Position> entries_; // of those, and of functions with the same declaration
};

} // namespace

const std::vector<EntryMarker>& entry_markers(const Function& function, size_t instance) {
    const auto [known, is_new] =
        function.entry_markers.try_emplace(function.instances[instance].origin);
    if (is_new && function.unit.has_markers)
        known->second = MarkerSearch(function, instance).find();
    return known->second;
}

} // namespace probec
