// Writes the changes that `watch` saw, or the calls that `snoop` did, as one self-contained HTML
// page, without JavaScript.

#include "common/base/text.h"
#include "output/html_calls.h"
#include "output/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace probec {
namespace {

constexpr double plot_left = 170;
constexpr double plot_width = 760;
constexpr double lane = 30;
constexpr double plot_height = 110;
constexpr size_t most_objects = 500;
constexpr size_t most_events = 2000; // per object

constexpr const char* page_head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>probec</title><style>
:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
body { max-width: 1000px; margin: 2em auto; padding: 0 1em }
section { border-top: 1px solid #8886; margin-top: 1.5em }
h2 small { font-weight: normal; opacity: .7 }
svg { display: block; width: 100%; font: 12px ui-monospace, monospace }
text { fill: currentColor } .name { text-anchor: end } .axis { stroke: #8886 }
rect { fill: #3b82f655; stroke: Canvas } rect.odd { fill: #f59e0b55 } rect:hover { stroke: currentColor }
polyline { fill: none; stroke: #3b82f6; stroke-width: 2 } circle { fill: #3b82f6 }
table { border-collapse: collapse; font-family: ui-monospace, monospace }
td, th { padding: .1em 1.2em .1em 0; text-align: left; vertical-align: top }
</style></head><body>
)";

struct Sample {
    u64 time = 0;
    std::string text;
    std::optional<double> number;
    std::string cause;
};

struct Life {
    std::string title;
    std::string address;
    Range times;
    std::vector<std::pair<std::string, std::vector<Sample>>> fields;
    std::vector<std::string> rows;
    u64 left_out = 0;

    // Maps a time to an x coordinate, leaving room on the right for the last value.
    [[nodiscard]] double x(u64 time) const {
        return plot_left + (plot_width * 0.85 * static_cast<double>(time - times.begin) /
                            static_cast<double>(std::max<u64>(times.end - times.begin, 1)));
    }
};

std::optional<double> plotted(const Value& value) {
    const auto number = number_in(&value);
    if (!number || std::holds_alternative<Value::Pointer>(value.is))
        return std::nullopt;
    return std::holds_alternative<i64>(value.is) ? static_cast<double>(static_cast<i64>(*number))
                                                 : static_cast<double>(*number);
}

class HtmlWriter final : public Writer {
public:
    void add(const Event& event) override {
        calls_.add(event);
        const auto number = number_in(find_value(event.details, "object"));
        if (event.kind != Event::Kind::Change || !number)
            return;
        if (!lives_.contains(*number) && lives_.size() == most_objects) {
            is_cut_ = true;
            return;
        }
        epoch_ = epoch_.value_or(event.time);
        const Value* address = find_value(event.details, "address");
        Life& life =
            lives_
                .try_emplace(*number, Life{fmt::format("{} #{}", event.origin->name, *number),
                                           address != nullptr ? to_text(*address) : "",
                                           {event.time, event.time}})
                .first->second;
        if (life.rows.size() == most_events) {
            life.left_out++;
            return;
        }
        life.times.end = std::max(life.times.end, event.time);
        const std::string what = change_text(event);
        life.rows.push_back(fmt::format("<tr><td>{}</td><td>{}/{}{}</td><td>{}</td></tr>\n",
                                        milliseconds(event.time), escaped(event.comm), event.tid,
                                        event.in_interrupt ? " (interrupt)" : "", escaped(what)));
        life.fields.resize(std::max(life.fields.size(), event.arguments.size()));
        for (size_t i = 0; i < event.arguments.size(); i++) {
            auto& [name, samples] = life.fields[i];
            name = event.arguments[i].name;
            if (const std::string text = to_text(event.arguments[i].value);
                samples.empty() || samples.back().text != text)
                samples.push_back({life.times.end, text, plotted(event.arguments[i].value), what});
        }
    }

    void add(const Summary& /*summary*/) override {}

    void end(const std::vector<Diagnostic>& losses) override {
        out = page_head;
        out += calls_.is_empty() ? "<h1>probec watch</h1>\n" : "<h1>probec snoop</h1>\n";
        if (calls_.is_empty())
            out += fmt::format("<p>{}{}. Times are milliseconds since the first event.</p>\n",
                               is_cut_ ? "The first " : "", counted(lives_.size(), "object"));
        for (const Diagnostic& loss : losses)
            out += fmt::format("<p><strong>Warning:</strong> {}</p>\n", escaped(loss.message));
        for (const auto& [number, life] : lives_) {
            out += fmt::format("<section><h2>{} <small>at {}</small></h2>\n", escaped(life.title),
                               escaped(life.address));
            add_timeline(life);
            for (const auto& [name, samples] : life.fields)
                if (std::ranges::any_of(samples,
                                        [](const Sample& one) { return one.number.has_value(); }))
                    add_plot(life, name, samples);
            out += fmt::format(
                "<details{}><summary>{}{}</summary><table><tr><th>ms</th><th>task</th><th>what</"
                "th></tr>\n{}</table></details></section>\n",
                life.rows.size() <= 20 ? " open" : "", counted(life.rows.size(), "event"),
                life.left_out != 0
                    ? fmt::format(", and {} later ones that are left out", life.left_out)
                    : "",
                join(life.rows, ""));
        }
        out += calls_.sections() + "</body></html>\n";
    }

private:
    [[nodiscard]] std::string milliseconds(u64 time) const {
        return fmt::format("{:.3f}",
                           static_cast<double>(static_cast<i64>(time - epoch_.value_or(0))) / 1e6);
    }

    void begin_picture(const char* kind, std::string_view label, double height) {
        out += fmt::format(R"(<svg class="{}" role="img" aria-label="{}" viewBox="0 0 {} {}">)",
                           kind, escaped(label), plot_left + plot_width, height);
    }

    void add_label(double x, double y, std::string_view text, const char* style = "") {
        out += fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", style, x, y,
                           escaped(text));
    }

    [[nodiscard]] std::string tip(const Sample& sample) const {
        return fmt::format("<title>{} ms: {}</title>", milliseconds(sample.time),
                           escaped(sample.cause));
    }

    void add_timeline(const Life& life) {
        constexpr double letter = 7.5;
        const double bottom = lane * static_cast<double>(life.fields.size());
        begin_picture("timeline", life.title, bottom + 22);
        double y = 0;
        for (const auto& [name, samples] : life.fields) {
            add_label(plot_left - 10, y + 19, name, "name");
            for (size_t i = 0; i < samples.size(); i++) {
                const double from = life.x(samples[i].time);
                const double size = (i + 1 < samples.size() ? life.x(samples[i + 1].time)
                                                            : plot_left + plot_width) -
                                    from;
                out += fmt::format(
                    R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{}">{}</rect>)",
                    i % 2 != 0 ? "odd" : "", from, y + 2, std::max(size, 2.0), lane - 4,
                    tip(samples[i]));
                if (size > letter * static_cast<double>(samples[i].text.size() + 1))
                    add_label(from + 4, y + 19, samples[i].text);
            }
            y += lane;
        }
        add_label(plot_left, bottom + 15, milliseconds(life.times.begin) + " ms");
        if (life.times.end != life.times.begin)
            add_label(life.x(life.times.end), bottom + 15, milliseconds(life.times.end) + " ms");
        out += "</svg>\n";
    }

    void add_plot(const Life& life, const std::string& name, std::vector<Sample> samples) {
        std::erase_if(samples, [](const Sample& one) { return !one.number; });
        const auto [lowest, highest] = std::ranges::minmax(samples, {}, &Sample::number);
        const double span = *highest.number - *lowest.number;
        const auto y = [&, least = *lowest.number](const Sample& sample) {
            return plot_height - 15 -
                   ((plot_height - 30) * (span > 0 ? (*sample.number - least) / span : 0.5));
        };
        begin_picture("plot", name, plot_height);
        add_label(plot_left - 10, y(highest) + (span > 0 ? 4 : 20), highest.text, "name");
        add_label(plot_left - 10, (plot_height / 2) + 4, name, "name");
        if (span > 0)
            add_label(plot_left - 10, y(lowest) + 4, lowest.text, "name");
        std::string points;
        for (size_t i = 0; i < samples.size(); i++) {
            points += fmt::format("{0:.1f},{2:.1f} {1:.1f},{2:.1f} ", life.x(samples[i].time),
                                  i + 1 < samples.size() ? life.x(samples[i + 1].time)
                                                         : plot_left + plot_width,
                                  y(samples[i]));
            out += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3">{}</circle>)",
                               life.x(samples[i].time), y(samples[i]), tip(samples[i]));
        }
        out +=
            fmt::format(
                R"(<line class="axis" x1="{0}" x2="{0}" y1="5" y2="{1}"/><polyline points="{2}"/></svg>)",
                plot_left, plot_height - 5, points) +
            '\n';
    }

    CallPictures calls_;
    std::map<u64, Life> lives_;
    std::optional<u64> epoch_;
    bool is_cut_ = false;
};

} // namespace

std::unique_ptr<Writer> html_writer() {
    return std::make_unique<HtmlWriter>();
}

} // namespace probec
