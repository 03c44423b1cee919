#include "output/printer.h"

#include "common/base/file.h"
#include "common/base/output.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "output/recording.h"

#include <fmt/core.h>

namespace probec {
namespace {

std::unique_ptr<Writer> writer_for(OutputOptions::Layout layout) {
    switch (layout) {
    case OutputOptions::Layout::Json: return json_writer();
    case OutputOptions::Layout::Folded: return folded_writer();
    case OutputOptions::Layout::PerfScript: return perf_script_writer();
    case OutputOptions::Layout::Perfetto: return perfetto_writer();
    case OutputOptions::Layout::Html: return html_writer();
    case OutputOptions::Layout::Text: break;
    }
    return text_writer(wants_colour(STDOUT_FILENO));
}

} // namespace

Printer::Printer(OutputOptions options, const Value::Members& header)
    : options_(std::move(options)),
      file_(options_.recording.empty() ? nullptr
                                       : std::make_unique<RecordingFile>(options_.recording)),
      writer_(file_ ? recording_writer(header) : writer_for(options_.layout)),
      page_(options_.page.empty() ? nullptr : html_writer()) {
    describe_run(header);
    if (page_ &&
        (is_directory(options_.page) || access(directory_of(options_.page).c_str(), W_OK) != 0))
        fail(fmt::format("cannot write '{}'", options_.page),
             "name a file in a writable directory");
}

void Printer::start(KeepWaiting keeps_waiting) {
    keeps_waiting_ = std::move(keeps_waiting);
    if (file_)
        file_->create_and_rotate();
    started_ = true;
    flush();
}

int Printer::descriptor() const {
    return file_ ? file_->descriptor() : STDOUT_FILENO;
}

void Printer::check_reader() {
    closed_ |= has_no_reader(descriptor());
}

bool Printer::has_enough() const {
    return closed_ || (options_.max_events != 0 && taken_ >= options_.max_events) ||
           (options_.max_per_probe != 0 && probes_left_ == 0);
}

void Printer::add(Event&& event) {
    if (has_enough())
        return;
    if (options_.max_per_probe != 0) {
        const u64 count = ++per_probe_[event.origin->name];
        if (count > options_.max_per_probe)
            return;
        if (count == options_.max_per_probe && event.kind == Event::Kind::Hit && probes_left_)
            --*probes_left_;
    }
    taken_ += event.kind != Event::Kind::CallBegun;
    if (options_.keep_last == 0) {
        write(event);
        return;
    }
    last_.push_back(std::move(event));
    if (last_.size() > options_.keep_last)
        last_.pop_front();
}

void Printer::add_after_last(const Event& event) {
    for (const Event& kept : std::exchange(last_, {}))
        write(kept);
    write(event);
}

void Printer::write(const Event& event) {
    constexpr size_t worth_writing = 1 << 16;
    writer_->add(event);
    if (page_)
        page_->add(event);
    written_ += event.kind != Event::Kind::CallBegun;
    if (writer_->out.size() >= worth_writing)
        flush();
}

void Printer::add(const Summary& summary) {
    writer_->add(summary);
}

void Printer::flush() {
    if (!started_)
        return;
    std::function<bool()> while_stalled;
    if (keeps_waiting_ && !writer_->out.empty()) {
        keeps_waiting_(false);
        while_stalled = [this] { return keeps_waiting_(true); };
    }
    if (!closed_)
        closed_ = !write_to(descriptor(), writer_->out,
                            file_ ? fmt::format("'{}'", options_.recording) : "standard output",
                            while_stalled);
    writer_->out.clear();
}

void Printer::finish(const std::vector<Diagnostic>& losses) {
    for (const Event& event : last_)
        write(event);
    writer_->end(losses);
    flush();
    if (closed_ && keeps_waiting_)
        inform("the output is no longer being read; the rest of the events are dropped");
    for (const Diagnostic& loss : losses)
        warn(loss);
    if (page_) {
        page_->end(losses);
        write_file(options_.page, bytes_of(page_->out));
    }
    if (file_ && options_.recording != "-")
        inform(fmt::format("recorded {} in {}", counted(written_, "event"), options_.recording));
}

} // namespace probec
