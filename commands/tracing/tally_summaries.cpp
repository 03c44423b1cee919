// Makes summaries of the map of --count, --hist, --sum and the like; see common/model/tally.h.
#include "commands/tracing/summaries.h"
#include "common/base/reader.h"
#include "common/base/text.h"
#include "prologue/tally.h"

#include <fmt/format.h>

#include <algorithm>

namespace probec {
namespace {

__extension__ using i128 = __int128;

// All that one tally has for one value of its key, over the probe's sites.
struct Totals {
    Value key;
    u64 count = 0;
    u64 unavailable = 0; // further hits, which had no value
    std::map<i64, u64> buckets;
    i128 sum = 0;
    std::optional<i128> extreme;
};

using TotalsByText = std::map<std::string, Totals>;

Value exact_value(i128 number) {
    if (number < 0 ? number == static_cast<i64>(number) : number >> 64 == 0)
        return number < 0 ? Value{static_cast<i64>(number)} : Value{static_cast<u64>(number)};
    return word(fmt::format("{}", number));
}

void add_entry(TotalsByText& all, const Tally& tally, const Site& site, Reader key,
               const probec_tally& entry) {
    const auto unavailable = key.read<u64>();
    const std::vector<size_t> parts = key_parts(tally, site);
    const size_t named_parts = tally.kind == PROBEC_TALLY_COUNT ? parts.size() : parts.size() - 1;
    Value::Members members;
    for (size_t i = 0; i < named_parts; i++) {
        const ValueType& type = *site.arguments[parts[i]].type;
        const Bytes bytes = key.take(key_part_size(site.arguments[parts[i]]));
        members.push_back(
            {i < tally.groups.size() ? tally.groups[i].label : tally.value.value_or(Term{}).label,
             (unavailable >> i & 1) != 0 ? Value{}
             : type.is_copied()          ? copied_value(type, bytes.first(type.size))
                                : scalar_value(type, Reader(bytes, "a tally").read<u64>())});
    }
    const Value whole = members.size() == 1 ? members[0].value
                        : members.empty()   ? word("all")
                                            : Value{members};
    Totals& totals = all.try_emplace(to_text(whole), Totals{whole}).first->second;
    if (unavailable >> named_parts != 0) {
        totals.unavailable += entry.count;
        return;
    }
    totals.count += entry.count;
    if (tally.kind == PROBEC_TALLY_HISTOGRAM)
        totals.buckets[key.read<i64>()] += entry.count;
    const i128 bias = site.arguments[parts.back()].type->is_signed ? i128{1} << 63 : 0;
    totals.sum += (i128{entry.high_sum} << 32) + entry.low_sum - (bias * entry.count);
    const bool is_minimum = tally.kind == PROBEC_TALLY_MINIMUM;
    if (const i128 own = (is_minimum ? ~entry.extreme : entry.extreme) - bias;
        entry.count != 0 && (!totals.extreme || (own < *totals.extreme) == is_minimum))
        totals.extreme = own;
}

std::string labels_of(std::vector<Term> terms, const std::optional<Term>& last = std::nullopt) {
    if (last)
        terms.push_back(*last);
    std::vector<std::string> labels(terms.size());
    std::ranges::transform(terms, labels.begin(), &Term::label);
    return join(labels, ", ");
}

Summary counts_of(const TotalsByText& all, const Tally& tally, const std::string& probe) {
    Summary summary{Summary::Kind::Count, 0,
                    fmt::format("{} by {}", probe, labels_of(tally.groups, tally.value))};
    for (const auto& [text, totals] : all)
        summary.rows.push_back({totals.key, {totals.count}});
    std::ranges::stable_sort(summary.rows, {}, [](const Summary::Row& row) {
        return std::tuple(!is_available(row.key), ~number_in(&row.value).value_or(0),
                          rank_of(row.key));
    });
    return summary;
}

void add_histograms(std::vector<Summary>& summaries, const TotalsByText& all, const Tally& tally,
                    const std::string& probe) {
    const std::string name = fmt::format("{} by {}", probe, labels_of({}, tally.value));
    if (all.empty())
        summaries.push_back({Summary::Kind::Histogram, 0, name});
    for (const auto& [text, totals] : all) {
        const std::string group = tally.groups.size() == 1
                                      ? fmt::format(", for {}: {}", tally.groups[0].label, text)
                                  : tally.groups.empty() ? ""
                                                         : ", for " + text;
        Summary& summary = summaries.emplace_back(
            Summary{Summary::Kind::Histogram, 0, name + group, histogram_rows(totals.buckets)});
        if (totals.unavailable != 0)
            summary.rows.push_back({{}, {totals.unavailable}});
    }
}

Value figure_of(const Totals& totals, probec_tally_kind kind) {
    if (totals.count == 0)
        return {};
    if (kind == PROBEC_TALLY_AVERAGE)
        return {static_cast<double>(totals.sum) / static_cast<double>(totals.count)};
    return exact_value(kind == PROBEC_TALLY_SUM ? totals.sum : totals.extreme.value_or(0));
}

// --sum, --avg, --min and --max share a table, with the largest of the first at the top.
Summary table_of(const std::vector<std::pair<const Tally*, TotalsByText*>>& columns,
                 const std::string& probe) {
    const auto& [first, rows] = columns[0];
    Summary table{Summary::Kind::Table, 0,
                  first->groups.empty() ? probe
                                        : fmt::format("{} by {}", probe, labels_of(first->groups))};
    std::multimap<double, Summary::Row> sorted;
    for (const auto& [text, lead] : *rows) {
        Value::Members cells{{"hits", {lead.count + lead.unavailable}}};
        for (const auto& [tally, all] : columns) {
            const std::string label = labels_of({}, tally->value);
            cells.push_back({fmt::format("{}({})", option_of(tally->kind) + 2, label),
                             figure_of((*all)[text], tally->kind)});
            if (const std::string name = fmt::format("unavailable({})", label);
                find_value(cells, name) == nullptr &&
                std::ranges::any_of(*all,
                                    [](const auto& one) { return one.second.unavailable != 0; }))
                cells.push_back({name, {(*all)[text].unavailable}});
        }
        const auto size = static_cast<double>(
            first->kind >= PROBEC_TALLY_MINIMUM ? lead.extreme.value_or(0) : lead.sum);
        sorted.emplace(-size / (first->kind == PROBEC_TALLY_AVERAGE
                                    ? std::max(static_cast<double>(lead.count), 1.0)
                                    : 1),
                       Summary::Row{lead.key, {std::move(cells)}});
    }
    for (auto& [size, row] : sorted)
        table.rows.push_back(std::move(row));
    return table;
}

} // namespace

std::vector<Summary> summarise_tallies(const Plan& plan, const Map& tallies) {
    std::map<std::pair<size_t, size_t>, TotalsByText> gathered; // by probe and tally
    for_each_entry(tallies, [&](Bytes key, Bytes value) {
        Reader reader(key, "a tally");
        const auto number = reader.read<u32>();
        const PlannedSite& planned = plan.sites.at(reader.read<u32>());
        add_entry(gathered[{planned.probe, number}],
                  std::get<ToTallies>(plan.probes[planned.probe].sink).tallies.at(number),
                  planned.site, reader, Reader(value, "a tally").read<probec_tally>());
    });
    std::vector<Summary> summaries;
    for (size_t probe = 0; probe < plan.probes.size(); probe++) {
        const std::string& name = plan.probes[probe].probe.name;
        const std::span<const Tally> own = tallies_of(plan.probes[probe].sink);
        std::vector<std::pair<const Tally*, TotalsByText*>> columns;
        for (size_t i = 0; i < own.size(); i++)
            if (own[i].kind == PROBEC_TALLY_COUNT)
                summaries.push_back(counts_of(gathered[{probe, i}], own[i], name));
            else if (own[i].kind == PROBEC_TALLY_HISTOGRAM)
                add_histograms(summaries, gathered[{probe, i}], own[i], name);
            else
                columns.emplace_back(&own[i], &gathered[{probe, i}]);
        if (!columns.empty())
            summaries.push_back(table_of(columns, name));
    }
    return summaries;
}

} // namespace probec
