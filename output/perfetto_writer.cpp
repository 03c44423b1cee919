#include "common/base/text.h"
#include "output/json.h"
#include "output/writer.h"

#include <fmt/core.h>

#include <map>

namespace probec {
namespace {

// Chrome's trace format has times in microseconds.
std::string microseconds(u64 nanoseconds) {
    return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

class PerfettoWriter final : public Writer {
public:
    PerfettoWriter() { out = R"({"displayTimeUnit":"ns","traceEvents":[)"; }

    void add(const Event& event) override {
        if (event.kind == Event::Kind::CallBegun)
            return;
        if (auto& name = names_[{event.pid, event.tid}];
            std::exchange(name, event.comm) != event.comm) {
            add_entry(event, event.time, "thread_name", R"("ph":"M")",
                      {{"name", word(event.comm)}});
            if (event.pid == event.tid)
                add_entry(event, event.time, "process_name", R"("ph":"M")",
                          {{"name", word(event.comm)}});
        }
        Value::Members arguments = event.arguments;
        arguments.insert(arguments.end(), event.details.begin(), event.details.end());
        if (event.origin->doubt)
            arguments.push_back({"(unsure)", word(event.origin->doubt.text())});
        if (event.stack)
            arguments.push_back({"(stack)", stack_value(*event.stack)});
        // Perfetto drops nulls, cuts strings at a NUL and reads large integers as doubles, so such
        // values are written as their text.
        for (NamedValue& argument : arguments)
            for_each_leaf(argument.value, [](Value& leaf) {
                const auto number = number_in(&leaf);
                const auto* text = std::get_if<Value::Text>(&leaf.is);
                const bool is_exact =
                    (text != nullptr && !text->cut &&
                     text->bytes.find('\0') == std::string::npos) ||
                    (number && !std::holds_alternative<Value::Pointer>(leaf.is) &&
                     extend_bits(*number, 53, true) == *number &&
                     (*number >> 63 == 0 || std::holds_alternative<i64>(leaf.is)));
                if (!is_exact)
                    leaf = word(to_text(leaf));
            });
        // A slice needs its start time. A Call event has that, but a Return has the end time.
        const auto duration = number_in(find_value(event.details, "duration"));
        const u64 time =
            event.time - (event.kind == Event::Kind::Return ? duration.value_or(0) : 0);
        add_entry(event, time, event.origin->name,
                  duration ? R"("ph":"X","dur":)" + microseconds(*duration) : R"("ph":"i","s":"t")",
                  arguments);
    }

    void add(const Summary& /*summary*/) override {}
    void end(const std::vector<Diagnostic>& /*losses*/) override { out += "\n]}\n"; }

private:
    void add_entry(const Event& event, u64 time, std::string_view name, std::string_view phase,
                   const Value::Members& arguments) {
        out += std::exchange(started_, true) ? ",\n{" : "\n{";
        out += fmt::format(R"({},"cat":"probec","ts":{},"pid":{},"tid":{},"name":)", phase,
                           microseconds(time), event.pid, event.tid);
        append_json(out, name);
        out += R"(,"args":)";
        append_json(out, arguments);
        out += '}';
    }

    bool started_ = false;
    std::map<std::pair<u32, u32>, std::string> names_;
};

} // namespace

std::unique_ptr<Writer> perfetto_writer() {
    return std::make_unique<PerfettoWriter>();
}

} // namespace probec
