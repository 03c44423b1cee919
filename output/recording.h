// The file that `-o` writes. docs/formats.md describes it.
#pragma once

#include "output/writer.h"

#include <functional>

namespace probec {

namespace recording {

constexpr std::string_view magic = "PROBEC\r\n";
constexpr u32 version = 1;
constexpr u32 largest_frame = 1U << 28;

enum class Frame : u8 { Header = 1, Event, Summary, End };
enum class Tag : u8 {
    Unavailable,
    Signed,
    Unsigned,
    False,
    True,
    Float,
    Hex,
    Word,
    Text,
    CutText,
    Elements,
    Members,
    Pointer,
    Formatted
};

// Bit flags: the first two for an event, the last two for a stack frame.
constexpr u64 in_interrupt = 1;
constexpr u64 has_stack = 2;
constexpr u64 inlined = 1;
constexpr u64 in_kernel = 2;

u32 checksum(std::string_view body);

} // namespace recording

// `header` says where and how the recording was made.
std::unique_ptr<Writer> recording_writer(const Value::Members& header);

struct Playback {
    std::function<void(const Value::Members&)> header;
    std::function<bool(const Event&)> event; // false stops the reading
    std::function<void(const Summary&)> summary;
};

struct RecordingEnd {
    enum class State : u8 { Whole, Stopped, Cut, Damaged };
    State state = State::Cut;
    u64 events = 0;
    u64 offset = 0; // file offset of the first byte that was not decoded
    std::vector<Diagnostic> losses;
};

// `read` must fill its buffer except at the end of the file, and returns the byte count. Throws
// Error if the file is not a recording.
RecordingEnd read_recording(const std::string& name,
                            const std::function<size_t(std::span<char>)>& read,
                            const Playback& playback);

} // namespace probec
