#include "common/base/reader.h"
#include "output/recording.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace probec {
namespace {

using recording::Frame;
using recording::Tag;
using State = RecordingEnd::State;

// Reads the body of one frame.
class Decoder {
public:
    Decoder(std::string_view body, std::vector<std::string>& names)
        : reader_(bytes_of(body), "a frame"), names_(names),
          allowance_((u64{64} << 20) + (body.size() * 16)) {}

    Frame kind() { return static_cast<Frame>(reader_.byte()); }

    Value::Members members(int depth = 0) {
        Value::Members all;
        for (u64 left = count(sizeof(NamedValue)); left != 0; left--)
            all.push_back({name(), value(depth)});
        return all;
    }

    Event event(Origin& origin) {
        Event made{choice(Event::last_kind), reader_.uleb(), small(), small(), small()};
        origin.address = reader_.uleb();
        const u64 flags = reader_.uleb();
        for (std::string* field : {&made.comm, &origin.name, &origin.group, &origin.site})
            *field = name();
        origin.doubt = reason_from_text(name());
        made.in_interrupt = (flags & recording::in_interrupt) != 0;
        made.origin = &origin;
        made.arguments = members();
        made.details = members();
        if ((flags & recording::has_stack) != 0)
            made.stack = stack();
        return made;
    }

    Summary summary() {
        Summary made{choice(Summary::Kind::Table), reader_.uleb(), name()};
        for (u64 left = count(sizeof(Summary::Row)); left != 0; left--)
            made.rows.push_back({value(0), value(0)});
        return made;
    }

    std::vector<Diagnostic> losses() {
        std::vector<Diagnostic> all;
        for (u64 left = count(sizeof(Diagnostic)); left != 0; left--)
            all.push_back(diagnose(text()));
        return all;
    }

private:
    // Limits the memory that one frame decodes to. Names are back-references, so a small frame
    // could otherwise expand without bound.
    void spend(u64 bytes) {
        if (bytes > allowance_)
            reader_.damaged();
        allowance_ -= bytes;
    }

    u64 count(u64 item_bytes) {
        const u64 items = reader_.uleb();
        if (items > reader_.left())
            reader_.damaged();
        spend(items * item_bytes);
        return items;
    }

    template <typename Enum>
    Enum choice(Enum last) {
        const u64 number = reader_.uleb();
        if (number > static_cast<u64>(last))
            reader_.damaged();
        return static_cast<Enum>(number);
    }

    u32 small() { return static_cast<u32>(reader_.uleb()); }
    std::string text() { return std::string(text_of(reader_.take(reader_.uleb()))); }

    std::string name() {
        const u64 number = reader_.uleb();
        if (number > names_.size())
            reader_.damaged();
        const std::string& found = number == 0 ? names_.emplace_back(text()) : names_[number - 1];
        spend(found.size());
        return found;
    }

    Value value(int depth) {
        constexpr int deepest = 100;
        if (depth > deepest)
            reader_.damaged();
        switch (const Tag tag = choice(Tag::Formatted)) {
        case Tag::Unavailable: break;
        case Tag::False:
        case Tag::True: return {tag == Tag::True};
        case Tag::Signed: {
            const u64 folded = reader_.uleb();
            return {static_cast<i64>(folded >> 1 ^ -(folded & 1))};
        }
        case Tag::Unsigned: return {reader_.uleb()};
        case Tag::Float: return {std::bit_cast<double>(reader_.uleb())};
        case Tag::Hex: return {Value::Hex{reader_.uleb()}};
        case Tag::Word: return word(text());
        case Tag::Text:
        case Tag::CutText: return {Value::Text{text(), tag == Tag::CutText}};
        case Tag::Pointer: return {Value::Pointer{reader_.uleb(), name()}};
        case Tag::Formatted: return {Value::Formatted{text(), {value(depth + 1)}}};
        case Tag::Members: return {members(depth + 1)};
        case Tag::Elements: {
            Value::Elements elements(count(sizeof(Value)));
            for (Value& element : elements)
                element = value(depth + 1);
            return {std::move(elements)};
        }
        }
        return {};
    }

    CallStack stack() {
        CallStack frames(count(sizeof(StackFrame)));
        for (StackFrame& frame : frames) {
            for (u64* field : {&frame.address, &frame.offset, &frame.line})
                *field = reader_.uleb();
            const u64 flags = reader_.uleb();
            frame.inlined = (flags & recording::inlined) != 0;
            frame.in_kernel = (flags & recording::in_kernel) != 0;
            for (std::string* field : {&frame.symbol, &frame.object, &frame.file})
                *field = name();
        }
        return frames;
    }

    Reader reader_;
    std::vector<std::string>& names_;
    u64 allowance_;
};

using Read = std::function<size_t(std::span<char>)>;

// Reads up to `size` bytes in steps, so that a corrupt size cannot force a huge allocation.
std::string take(const Read& read, u64 size) {
    constexpr u64 step = 1 << 20;
    std::string bytes;
    for (u64 had = 0; had == bytes.size() && had < size;) {
        bytes.resize(std::min(size, had + step));
        had += read(std::span(bytes).subspan(had));
        if (had < bytes.size())
            return bytes.substr(0, had);
    }
    return bytes;
}

// Checks the magic number and version. Returns false if the file ends within them.
bool check_heading(const std::string& name, const Read& read) {
    const std::string heading = take(read, recording::magic.size() + sizeof(u32));
    if (!recording::magic.starts_with(heading.substr(0, recording::magic.size())))
        fail(fmt::format("'{}' is not a recording", name),
             heading.starts_with("PERFILE") ? "it is perf's: read it with 'perf script'"
                                            : "make one with 'probec run -o FILE'");
    if (heading.size() < recording::magic.size() + sizeof(u32))
        return false;
    const auto version = Reader(bytes_of(heading), name).seek(recording::magic.size()).read<u32>();
    if (version > recording::version)
        fail(fmt::format("'{}' has format version {}, and this probec reads up to {}", name,
                         version, recording::version),
             "upgrade probec");
    return true;
}

// After a crash, a file can end in unwritten blocks of zeros. That counts as Cut, not Damaged.
State state_of_rest(const Read& read, std::string_view body) {
    bool blank = body.empty() || body.back() == '\0';
    for (std::string rest; blank && !(rest = take(read, 1 << 16)).empty();)
        blank = rest.find_first_not_of('\0') == std::string::npos;
    return blank ? State::Cut : State::Damaged;
}

struct Decoded {
    Frame kind = Frame::End;
    Origin origin;
    Value::Members header;
    Event event;
    Summary summary;
};

bool decode(std::string_view body, std::vector<std::string>& names, Decoded& made,
            RecordingEnd& end) {
    try {
        Decoder decoder(body, names);
        switch (made.kind = decoder.kind()) {
        case Frame::Header: made.header = decoder.members(); return true;
        case Frame::Event: made.event = decoder.event(made.origin); return true;
        case Frame::Summary: made.summary = decoder.summary(); return true;
        case Frame::End: end.losses = decoder.losses(); return true;
        }
        return false;
    } catch (const Error&) {
        return false;
    }
}

} // namespace

RecordingEnd read_recording(const std::string& name, const Read& read, const Playback& playback) {
    RecordingEnd end;
    if (!check_heading(name, read))
        return end;
    end.offset = recording::magic.size() + sizeof(u32);
    std::vector<std::string> names;
    for (Decoded frame; end.state == State::Cut;) {
        u32 head[2]{};
        if (read({reinterpret_cast<char*>(head), sizeof head}) != sizeof head)
            break;
        const std::string body = take(read, head[0] <= recording::largest_frame ? head[0] : 0);
        if (body.size() != head[0] && head[0] <= recording::largest_frame)
            break;
        if (recording::checksum(body) != head[1] || !decode(body, names, frame, end)) {
            end.state = state_of_rest(read, body);
            break;
        }
        end.offset += sizeof head + body.size();
        end.events += frame.kind == Frame::Event && frame.event.kind != Event::Kind::CallBegun;
        if (frame.kind == Frame::Header)
            playback.header(frame.header);
        else if (frame.kind == Frame::Summary)
            playback.summary(frame.summary);
        else if (frame.kind == Frame::End)
            end.state = State::Whole;
        else if (!playback.event(frame.event))
            end.state = State::Stopped;
    }
    return end;
}

} // namespace probec
