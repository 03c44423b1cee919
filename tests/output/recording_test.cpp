#include "loader/session/timeline.h"
#include "output/recording.h"
#include "support/property.h"

#include <algorithm>

namespace probec::testing {
namespace {

using State = RecordingEnd::State;

std::string any_text() {
    std::string text(Choices::below(6), '\0');
    for (char& c : text)
        c = static_cast<char>(Choices::below(256));
    return text;
}

Value any_value(int depth) {
    switch (Choices::below(depth < 3 ? 12 : 9)) {
    case 0: return {};
    case 1: return {static_cast<i64>(Choices::word())};
    case 2: return {Choices::word()};
    case 3: return {Choices::below(2) == 0};
    case 4: return {static_cast<double>(Choices::below(1000)) / 8};
    case 5: return {Value::Hex{Choices::word()}};
    case 6: return word(any_text());
    case 7: return {Value::Text{any_text(), Choices::below(2) == 0}};
    case 8: return {Value::Pointer{Choices::word(), any_text()}};
    case 9: return {Value::Elements{any_value(depth + 1), any_value(depth + 1)}};
    case 10: return formatted(any_text(), any_value(depth + 1));
    default: return {Value::Members{{any_text(), any_value(depth + 1)}}};
    }
}

// The same events in a recording, and as JSON and text after each of them.
struct Sample {
    std::string recording;
    std::vector<size_t> ends;
    std::vector<std::string> printed{""};
};

struct Both {
    std::unique_ptr<Writer> json = json_writer();
    std::unique_ptr<Writer> text = text_writer(false);

    [[nodiscard]] std::string with(const Event& event) const {
        json->add(event);
        text->add(event);
        return json->out + text->out;
    }
};

Sample any_sample() {
    const auto recording = recording_writer({{"kernel", word("6.1")}});
    const Both both;
    Sample sample;
    for (int i = 0; i < 3; i++) {
        const Origin origin{any_text(), any_text(), any_text(), reason_from_text(any_text()),
                            Choices::word()};
        Event event{Event::Kind::Hit,
                    Choices::word() >> 2,
                    1,
                    2,
                    3,
                    Choices::below(2) == 0,
                    any_text(),
                    &origin,
                    {{any_text(), any_value(0)}}};
        if (Choices::below(2) == 0)
            event.stack = {
                {Choices::word(), any_text(), 4, any_text(), any_text(), 5, i == 1, i == 2}};
        recording->add(event);
        sample.ends.push_back(recording->out.size());
        sample.printed.push_back(both.with(event));
    }
    recording->end({diagnose("lost 1 event")});
    sample.recording = recording->out;
    return sample;
}

std::pair<std::string, RecordingEnd> play(std::string_view bytes) {
    const Both both;
    std::string printed;
    const auto read = [&](std::span<char> buffer) {
        const size_t size = bytes.copy(buffer.data(), buffer.size());
        bytes.remove_prefix(size);
        return size;
    };
    const RecordingEnd end = read_recording("r", read,
                                            {[](const auto&) {},
                                             [&](const Event& event) {
                                                 printed = both.with(event);
                                                 return true;
                                             },
                                             [](const auto&) {}});
    return {printed, end};
}

size_t whole_events(const Sample& sample, size_t size) {
    return static_cast<size_t>(std::ranges::upper_bound(sample.ends, size) - sample.ends.begin());
}

TEST(Recording, PlaysBackAsTheRunWouldHavePrinted) {
    for_all([] {
        const Sample sample = any_sample();
        const auto [printed, end] = play(sample.recording);
        return printed == sample.printed.back() && end.state == State::Whole &&
               end.losses.at(0).message == "lost 1 event";
    });
}

TEST(Recording, CutAnywhereItKeepsEveryWholeEvent) {
    for_all([] {
        const Sample sample = any_sample();
        const size_t size = Choices::below(sample.recording.size());
        const auto [printed, end] = play(sample.recording.substr(0, size));
        return printed == sample.printed[whole_events(sample, size)] && end.state == State::Cut;
    });
}

TEST(Recording, ChangedByteNeverGivesAChangedEvent) {
    for_all([] {
        Sample sample = any_sample();
        const size_t at = 12 + Choices::below(sample.recording.size() - 12);
        sample.recording[at] = static_cast<char>(sample.recording[at] ^ 1 << Choices::below(8));
        const auto [printed, end] = play(sample.recording);
        return printed == sample.printed[whole_events(sample, at)] && end.state != State::Whole;
    });
}

TEST(Timeline, ReleasesByTimeAndHoldsBackWhatIsLater) {
    Timeline timeline;
    std::string seen;
    const auto receive = [&](const probec_record&, Bytes rest) { seen += text_of(rest); };
    for (const auto& [time, text] :
         {std::pair(30U, "d"), {10, "a"}, {20, "b"}, {20, "c"}, {50, "f"}})
        timeline.add({.time = time}, bytes_of(text));
    timeline.release(30, receive);
    EXPECT_EQ(seen, "abc");
    timeline.add({.time = 40}, bytes_of("e"));
    timeline.release(100, receive);
    EXPECT_EQ(seen, "abcdef");
}

} // namespace
} // namespace probec::testing
