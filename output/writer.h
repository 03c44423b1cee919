#pragma once

#include "common/base/error.h"
#include "output/event.h"

namespace probec {

// The header field with the time that text timestamps count from. The default is the first event.
constexpr const char* epoch_field = "epoch";

// Turns a run's events into the bytes of one layout, by appending to `out`.
class Writer {
public:
    Writer() = default;
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    virtual ~Writer() = default;

    virtual void begin(const Value::Members& /*header*/) {}
    virtual void add(const Event& event) = 0;
    virtual void add(const Summary& summary) = 0;
    // The Printer warns of `losses` itself; a writer may also include them in its output.
    virtual void end(const std::vector<Diagnostic>& /*losses*/) {}

    std::string out;
};

std::unique_ptr<Writer> text_writer(bool colour);
std::unique_ptr<Writer> json_writer();
// "comm;outermost;...;innermost COUNT", as flame graph tools read it.
std::unique_ptr<Writer> folded_writer();
std::unique_ptr<Writer> perf_script_writer();
// Chrome's JSON trace format.
std::unique_ptr<Writer> perfetto_writer();
// An HTML page of the changes that `watch` saw, and the calls that `snoop` did.
std::unique_ptr<Writer> html_writer();

// The text of a Change event that follows the object's name.
std::string change_text(const Event& event);
// Appends the text of an Entry, Return, Line, Change or Write event that follows the comm/tid
// column.
void append_inspection(std::string& out, const Event& event, bool colour);
// Appends the lines below that of a Failure event.
void append_explanation(std::string& out, const Event& event, bool colour);
void append_summary(std::string& out, const Summary& summary, bool colour);

} // namespace probec
