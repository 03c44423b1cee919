#include "output/html_calls.h"

#include "common/base/text.h"
#include "output/writer.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr u64 most_pictures = 500;
constexpr size_t most_bars = 5000; // in each
constexpr u64 deepest_bar = 64;

} // namespace

std::string escaped(std::string_view text) {
    std::string out;
    for (const char c : printable(text))
        out += std::string_view("<>&\"'").find(c) != std::string_view::npos
                   ? fmt::format("&#{};", int{c})
                   : std::string(1, c);
    return out;
}

void CallPictures::add(const Event& event) {
    if (event.kind < Event::Kind::Entry || event.kind > Event::Kind::Line)
        return;
    const u64 depth =
        std::min(number_in(find_value(event.details, "depth")).value_or(0), deepest_bar);
    const auto duration = number_in(find_value(event.details, "duration"));
    Task& task = tasks_[event.tid];
    std::string text;
    append_inspection(text, event, false);
    text = trim(text.substr(0, text.find('\n')));
    if (event.kind == Event::Kind::Entry)
        task.entries[depth] = text;
    else if (duration && event.kind == Event::Kind::Line && task.bars.size() < most_bars)
        task.bars.push_back({depth, {event.time, event.time + *duration}, text, text});
    else if (duration && (depth == 0 || task.bars.size() < most_bars))
        task.bars.push_back({depth,
                             {event.time - *duration, event.time},
                             event.origin->name,
                             task.entries[depth] + "; " + text});
    if (event.kind != Event::Kind::Return || depth != 0)
        return;
    if (duration && ++count_ <= most_pictures)
        draw(event, task.bars);
    tasks_.erase(event.tid);
}

// The outermost call is the last bar.
void CallPictures::draw(const Event& event, const std::vector<Bar>& bars) {
    constexpr double width = 930;
    constexpr double row = 24;
    constexpr double letter = 7.5;
    const Bar& whole = bars.back();
    const auto scaled = [&](u64 time) {
        return width * static_cast<double>(time) /
               static_cast<double>(std::max<u64>(whole.times.end - whole.times.begin, 1));
    };
    drawn_ += fmt::format(
        R"(<section><h2>{0} <small>{1}/{2}</small></h2><p>{3}</p><svg class="calls" role="img" aria-label="{0}" viewBox="0 0 {4} {5}">)",
        escaped(whole.label), escaped(event.comm), event.tid, escaped(whole.tip), width,
        row * static_cast<double>(std::ranges::max(bars, {}, &Bar::depth).depth + 1));
    for (const Bar& bar : bars) {
        const double x = scaled(bar.times.begin - std::min(bar.times.begin, whole.times.begin));
        const double y = row * static_cast<double>(bar.depth);
        const double size = scaled(bar.times.end - bar.times.begin);
        drawn_ += fmt::format(
            R"(<rect class="{}" x="{:.1f}" y="{}" width="{:.1f}" height="{}"><title>{}</title></rect>)",
            bar.depth % 2 != 0 ? "odd" : "", x, y, std::max(size, 2.0), row - 2, escaped(bar.tip));
        if (size > 4 * letter)
            drawn_ += fmt::format(
                R"(<text x="{:.1f}" y="{}" pointer-events="none">{}</text>)", x + 3, y + 15,
                escaped(bar.label.substr(0, static_cast<size_t>(size / letter) - 1)));
    }
    drawn_ += "</svg></section>\n";
}

std::string CallPictures::sections() const {
    return drawn_ + (count_ > most_pictures
                         ? fmt::format("<p>{} more are left out.</p>\n", count_ - most_pictures)
                         : "");
}

} // namespace probec
