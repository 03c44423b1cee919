#pragma once

#include "common/base/error.h"
#include "output/event.h"

namespace probec {

// In a run's header: the time that text counts from, if not from the first event.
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
    // `losses` have been reported already.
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
// A page of the changes that `watch` saw.
std::unique_ptr<Writer> html_writer();

// What a Change says after its object.
std::string change_text(const Event& event);
// What follows the task in the text of an Entry, a Return, a Line or a Change.
void append_inspection(std::string& out, const Event& event, bool colour);
void append_summary(std::string& out, const Summary& summary, bool colour);

} // namespace probec
