#include "common/base/text.h"
#include "output/colour.h"
#include "output/writer.h"

#include <fmt/format.h>

namespace probec {
namespace {

class TextWriter final : public Writer {
public:
    explicit TextWriter(bool colour) : colour_(colour) {}

    void begin(const Value::Members& header) override {
        epoch_ = number_in(find_value(header, epoch_field));
    }

    void add(const Event& event) override {
        if (event.kind == Event::Kind::Printf) {
            std::string message(message_of(event.arguments));
            if (event.origin->doubt)
                message.insert(message.size() - (message.ends_with('\n') ? 1 : 0), " [unsure]");
            add_printed(message);
            return;
        }
        end_line();
        add_time(event);
        add_duration(event);
        add_task(event);
        add_body(event);
        if (event.origin->doubt)
            append_styled(out, " [unsure]", Style::Warning, colour_);
        if (event.in_interrupt)
            append_styled(out, " [interrupt]", Style::Faint, colour_);
        out += '\n';
        if (event.kind == Event::Kind::Failure)
            append_explanation(out, event, colour_);
        if (event.stack && event.kind != Event::Kind::CallContinued)
            for (const StackFrame& frame : *event.stack)
                add_frame(frame);
    }

    void add(const Summary& summary) override {
        end_line();
        append_summary(out, summary, colour_);
    }

    void end(const std::vector<Diagnostic>& /*losses*/) override { end_line(); }

private:
    void add_printed(std::string_view message) {
        out += printable_lines(message);
        in_line_ = message.empty() ? in_line_ : !message.ends_with('\n');
    }

    void end_line() {
        if (std::exchange(in_line_, false))
            out += '\n';
    }

    void add_time(const Event& event) {
        if (!epoch_)
            epoch_ = event.time;
        const auto microseconds = (static_cast<i64>(event.time - *epoch_) + 500) / 1000;
        if (microseconds < 0 || microseconds >= 1'000'000'000) {
            append_styled(out, fmt::format("{:10.3f} ", static_cast<double>(microseconds) / 1e3),
                          Style::Faint, colour_);
            return;
        }
        // Format the common case by hand, which is much faster than fmt.
        char column[] = "     0.000 ";
        i64 left = microseconds;
        for (size_t at = 9; left != 0; at -= at == 7 ? 2 : 1, left /= 10)
            column[at] = static_cast<char>('0' + (left % 10));
        append_styled(out, {column, sizeof column - 1}, Style::Faint, colour_);
    }

    // Once a system call has been printed, every line gets the duration column, to stay aligned.
    void add_duration(const Event& event) {
        const bool is_call =
            event.kind >= Event::Kind::Call && event.kind <= Event::Kind::CallContinued;
        among_calls_ |= is_call;
        if (!among_calls_)
            return;
        const auto duration =
            is_call ? number_in(find_value(event.details, "duration")) : std::nullopt;
        const u64 microseconds = (duration.value_or(0) + 500) / 1000;
        out += duration ? fmt::format("({:2}.{:03} ms): ", microseconds / 1000, microseconds % 1000)
                        : "(         ): ";
    }

    void add_body(const Event& event) {
        if (event.kind == Event::Kind::Printk) {
            out += printable(message_of(event.arguments));
            return;
        }
        if (event.kind >= Event::Kind::Entry && event.kind != Event::Kind::Failure) {
            append_inspection(out, event, colour_);
            return;
        }
        if (event.kind == Event::Kind::CallContinued)
            out += "... [continued]: ";
        add_call(event);
        if (event.kind == Event::Kind::CallBegun)
            out += " ...";
        if (const Value* result = find_value(event.details, "ret")) {
            out += " = ";
            append_styled(out, to_text(*result), Style::Warning,
                          colour_ && find_value(event.details, "errno") != nullptr);
        }
        if (const Value* reason =
                event.kind == Event::Kind::Failure ? find_value(event.details, "reason") : nullptr)
            out += ": " + to_text(*reason);
        if (const Value* abi = find_value(event.details, "abi"))
            out += " [" + to_text(*abi) + ']';
    }

    void add_name(std::string_view name, Style style) {
        if (colour_)
            append_styled(out, printable(name), style, true);
        else
            append_printable(out, name);
    }

    void add_task(const Event& event) {
        add_name(event.comm, Style::Accent);
        out += '/';
        append_number(out, event.tid);
        out += ' ';
    }

    void add_call(const Event& event) {
        const std::string& name = event.origin->name;
        if (const Value* function =
                event.kind == Event::Kind::Hit ? find_value(event.details, "function") : nullptr)
            add_name((is_glob(name) ? "" : name + ':') + to_text(*function) +
                         (is_glob(name) && name.ends_with("__return") ? "__return" : ""),
                     Style::Strong);
        else
            add_name(name, Style::Strong);
        out += '(';
        if (event.kind == Event::Kind::Output && find_value(event.arguments, "text") != nullptr)
            out += printable(message_of(event.arguments));
        else
            append_text(out, event.arguments);
        out += ')';
    }

    void add_frame(const StackFrame& frame) {
        out += "               ";
        out += printable(frame.symbol.empty() ? fmt::format("{:#x}", frame.address)
                         : frame.inlined      ? frame.symbol + " (inlined)"
                                         : fmt::format("{}+{:#x}", frame.symbol, frame.offset));
        std::string place;
        if (!frame.file.empty())
            place = fmt::format(" at {}:{}", frame.file, frame.line);
        if (!frame.object.empty() && !frame.inlined)
            place += fmt::format(" [{}]", frame.object);
        append_styled(out, printable(place), Style::Faint, colour_);
        out += '\n';
    }

    bool colour_;
    bool in_line_ = false;
    bool among_calls_ = false;
    std::optional<u64> epoch_;
};

} // namespace

std::unique_ptr<Writer> text_writer(bool colour) {
    return std::make_unique<TextWriter>(colour);
}

} // namespace probec
