#include "commands/commands.h"
#include "common/base/output.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "output/json.h"
#include "output/printer.h"
#include "output/recording.h"

#include <fcntl.h>
#include <fmt/core.h>

namespace probec {
namespace {

using State = RecordingEnd::State;

void print_header(const Value::Members& header, bool as_json) {
    std::string text;
    for (const NamedValue& field : header)
        text += fmt::format("{}: {}\n", printable(field.name), to_text(field.value));
    print(as_json ? json_line(header) : text);
}

} // namespace

int script_command(const PlaybackOptions& options) {
    const bool from_input = options.input == "-";
    const Handle<FILE, fclose> file(from_input ? fdopen(dup(STDIN_FILENO), "r")
                                               : fopen(options.input.c_str(), "re"));
    if (!file)
        fail_errno(fmt::format("cannot open '{}'", options.input),
                   "check the path and its permissions");
    const auto read = [&](std::span<char> buffer) {
        const size_t size = fread(buffer.data(), 1, buffer.size(), file.get());
        if (ferror(file.get()) != 0)
            fail_errno(fmt::format("cannot read '{}'", options.input), "name a readable file");
        return size;
    };

    Printer printer(options.output, {});
    u64 stacks = 0;
    const Playback playback{[&](const Value::Members& header) {
                                printer.describe_run(header);
                                if (options.header)
                                    print_header(header, options.output.layout ==
                                                             OutputOptions::Layout::Json);
                                else
                                    printer.start();
                            },
                            [&](const Event& event) {
                                stacks += event.stack.has_value();
                                printer.add(event);
                                return !printer.has_enough() && !options.header;
                            },
                            [&](const Summary& summary) { printer.add(summary); }};
    const RecordingEnd end = read_recording(options.input, read, playback);
    if (options.header && end.events + (end.state == State::Whole) != 0)
        return 0;
    printer.start();
    printer.finish(end.losses);

    if (end.state == State::Damaged)
        fail(fmt::format("'{}' is damaged at byte {}, after {}", options.input, end.offset,
                         counted(end.events, "event")),
             "copy it again from where it was made");
    if (end.state == State::Cut)
        warn(
            fmt::format("'{}' was cut short after {}", options.input, counted(end.events, "event")),
            "the run was killed, ran out of space or is still going; what it lost is not known");
    if (options.output.layout == OutputOptions::Layout::Folded && stacks == 0)
        warn("the recording has no stacks", "record it with --max-stack");
    return 0;
}

} // namespace probec
