#include "common/base/text.h"
#include "output/colour.h"
#include "output/writer.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

using Cells = std::vector<std::string>;

std::string label_of(const Summary& summary, const Value& key) {
    const auto* range = std::get_if<Value::Members>(&key.is);
    if (summary.kind != Summary::Kind::Histogram || range == nullptr || range->size() != 2)
        return to_text(key);
    const std::string low = to_text(range->front().value);
    const std::string high = to_text(range->back().value);
    return low == high ? low : fmt::format("{} .. {}", low, high);
}

// The first column is aligned to the left, and the others to the right.
Cells aligned(const std::vector<Cells>& rows) {
    constexpr size_t widest = 60;
    std::vector<size_t> widths;
    for (const Cells& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t i = 0; i < row.size(); i++)
            widths[i] = std::max(widths[i], std::min(row[i].size(), widest));
    }
    Cells lines;
    for (const Cells& row : rows) {
        std::string& line = lines.emplace_back();
        for (size_t i = 0; i < row.size(); i++)
            line += i == 0 ? fmt::format("  {:<{}}", row[i], widths[i])
                           : fmt::format("  {:>{}}", row[i], widths[i]);
    }
    return lines;
}

void append_bars(std::string& out, const Summary& summary, bool colour) {
    constexpr double longest_bar = 40;
    std::vector<Cells> rows;
    u64 most = 1;
    for (const Summary::Row& row : summary.rows) {
        rows.push_back({label_of(summary, row.key), to_text(row.value)});
        most = std::max(most, number_in(&row.value).value_or(0));
    }
    const Cells lines = aligned(rows);
    for (size_t i = 0; i < lines.size(); i++) {
        const u64 count = number_in(&summary.rows[i].value).value_or(0);
        const auto size = static_cast<size_t>(longest_bar * static_cast<double>(count) /
                                              static_cast<double>(most));
        out += lines[i] + " |";
        append_styled(out, std::string(std::max<size_t>(size, count != 0), '#'), Style::Accent,
                      colour);
        out += '\n';
    }
}

void append_columns(std::string& out, const Summary& summary, bool colour) {
    std::vector<Cells> rows{{""}};
    for (const Summary::Row& row : summary.rows) {
        rows.push_back({to_text(row.key)});
        const auto* columns = std::get_if<Value::Members>(&row.value.is);
        for (size_t i = 0; columns != nullptr && i < columns->size(); i++) {
            const NamedValue& column = (*columns)[i];
            const auto* fraction = std::get_if<double>(&column.value.is);
            rows.back().push_back(fraction != nullptr ? fmt::format("{:.3f}", *fraction)
                                                      : to_text(column.value));
            if (rows[0].size() == i + 1)
                rows[0].push_back(printable(column.name));
        }
    }
    const Cells lines = aligned(rows);
    for (const std::string& line : lines) {
        append_styled(out, line, Style::Faint, colour && &line == lines.data());
        out += '\n';
    }
}

} // namespace

void append_summary(std::string& out, const Summary& summary, bool colour) {
    append_styled(out, printable(summary.name), Style::Strong, colour);
    out += summary.rows.empty() ? ": empty\n" : ":\n";
    if (summary.rows.empty())
        return;
    if (summary.kind == Summary::Kind::Count || summary.kind == Summary::Kind::Histogram)
        append_bars(out, summary, colour);
    else if (summary.kind == Summary::Kind::Table)
        append_columns(out, summary, colour);
    else
        for (const Summary::Row& row : summary.rows)
            out += fmt::format(
                fmt::runtime(summary.kind == Summary::Kind::Map ? "  [{}] = {}\n" : "  {} = {}\n"),
                to_text(row.key), to_text(row.value));
}

} // namespace probec
