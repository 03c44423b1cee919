// The text of a Failure event's chain. Its values may come from a recording, so any can be missing.
#include "common/base/text.h"
#include "output/colour.h"
#include "output/writer.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

template <typename Part>
const Part& part_of(const Value::Members& members, std::string_view name) {
    static const Part none{};
    const Value* value = find_value(members, name);
    const Part* part = value != nullptr ? std::get_if<Part>(&value->is) : nullptr;
    return part != nullptr ? *part : none;
}

std::string field_text(const Value::Members& members, std::string_view name) {
    const Value* value = find_value(members, name);
    return value != nullptr && is_available(*value) ? to_text(*value) : "";
}

std::vector<const Value::Members*> steps_of(const Event& event, std::string_view name) {
    std::vector<const Value::Members*> steps;
    for (const Value& step : part_of<Value::Elements>(event.details, name))
        if (const auto* members = std::get_if<Value::Members>(&step.is))
            steps.push_back(members);
    return steps;
}

std::string place_text(const Value::Members& step) {
    const std::string file = field_text(step, "file");
    const std::string module = field_text(step, "module");
    return (file.empty() ? "" : file + ':' + field_text(step, "line")) +
           (module.empty() ? "" : (file.empty() ? "[" : " [") + module + ']');
}

class ChainText {
public:
    ChainText(std::string& out, bool colour) : out_(out), colour_(colour) {}

    void add(const std::vector<const Value::Members*>& steps, bool shows_values) {
        size_t width = 22;
        for (const Value::Members* step : steps)
            width = std::max(width, field_text(*step, "function").size());
        std::string error = steps.empty() ? "" : field_text(*steps[0], "error");
        for (const Value::Members* step : steps) {
            const std::string role = field_text(*step, "role");
            const std::string own = field_text(*step, "error");
            const bool is_new = shows_values && role != "tests" && own != error;
            if (is_new)
                out_ += own.empty() ? "  because this gave false, null or 0:\n"
                                    : fmt::format("  because this gave -{}:\n", own);
            error = is_new ? own : error;
            add_step(*step, width, role);
        }
    }

private:
    void add_step(const Value::Members& step, size_t width, const std::string& role) {
        out_ += "  ";
        append_styled(out_, fmt::format("{:{}}", field_text(step, "function"), width),
                      Style::Strong, colour_ && role != "passes");
        out_ += ' ' + place_text(step);
        const auto& source = part_of<Value::Members>(step, "source");
        const std::string test = field_text(step, "test_line");
        if (source.empty() && !test.empty() && test != field_text(step, "line"))
            out_ += ", after the test on line " + test;
        if (role == "reads")
            out_ += ", which loads or computes the value";
        if (!part_of<bool>(step, "sure"))
            append_styled(out_, " [unsure]", Style::Warning, colour_);
        else if (!part_of<bool>(step, "line_sure") && !field_text(step, "line").empty())
            append_styled(out_,
                          test == field_text(step, "line") && source.empty() ? " [the test's line]"
                                                                             : " [unsure line]",
                          Style::Warning, colour_);
        out_.erase(out_.find_last_not_of(' ') + 1);
        out_ += '\n';
        add_source(source, role == "tests" ? "" : field_text(step, "line"));
        for (const NamedValue& variable : part_of<Value::Members>(step, "variables"))
            out_ += fmt::format("    {} = {}\n", printable(variable.name), to_text(variable.value));
    }

    // The lines lose the indentation that they share.
    void add_source(const Value::Members& source, const std::string& marked) {
        constexpr size_t tab = 4;
        std::vector<std::pair<std::string, std::string>> lines;
        size_t shared = npos;
        for (const NamedValue& line : source) {
            std::string text;
            for (const char c : part_of<Value::Text>(source, line.name).bytes)
                text.append(c == '\t' ? tab : 1, c == '\t' ? ' ' : c);
            shared = std::min(shared, text.find_first_not_of(' '));
            lines.emplace_back(line.name, text.substr(0, text.find_last_not_of(" \r") + 1));
        }
        for (const auto& [number, text] : lines)
            out_ += fmt::format("  {} {:<7} {}\n", number == marked ? '>' : ' ', printable(number),
                                printable(text.substr(std::min(shared, text.size()))));
    }

    std::string& out_;
    bool colour_;
};

} // namespace

void append_explanation(std::string& out, const Event& event, bool colour) {
    ChainText(out, colour).add(steps_of(event, "chain"), true);
    for (const Value::Members* other : steps_of(event, "others")) {
        const std::string test = field_text(*other, "test_line");
        out +=
            fmt::format("  or from {} {}{}\n", field_text(*other, "function"), place_text(*other),
                        test.empty() || test == field_text(*other, "line")
                            ? ""
                            : ", after the test on line " + test);
    }
    if (const auto parting = steps_of(event, "parting"); !parting.empty()) {
        out += "  it parts from a call that succeeded at:\n";
        ChainText(out, colour).add(parting, false);
    }
    if (const std::string note = field_text(event.details, "note"); !note.empty())
        out += "  " + note + '\n';
}

} // namespace probec
