#include "output/recording.h"

#include <zlib.h>

#include <bit>
#include <cstring>
#include <unordered_map>

namespace probec {
namespace {

using recording::Frame;
using recording::Tag;

class RecordingWriter final : public Writer {
public:
    explicit RecordingWriter(const Value::Members& header) {
        out = recording::magic;
        add_word(recording::version);
        frame(Frame::Header, [&] { members(header); });
    }

    void add(const Event& event) override {
        frame(Frame::Event, [&] {
            const Origin& origin = *event.origin;
            for (const u64 field : {u64{static_cast<u8>(event.kind)}, event.time, u64{event.cpu},
                                    u64{event.pid}, u64{event.tid}, origin.address})
                number(field);
            number((event.in_interrupt ? recording::in_interrupt : 0U) |
                   (event.stack ? recording::has_stack : 0U));
            for (const std::string* field :
                 {&event.comm, &origin.name, &origin.group, &origin.site})
                name(*field);
            name(origin.doubt.text());
            members(event.arguments);
            members(event.details);
            if (event.stack)
                stack(*event.stack);
        });
    }

    void add(const Summary& summary) override {
        frame(Frame::Summary, [&] {
            number(static_cast<u8>(summary.kind));
            number(summary.time);
            name(summary.name);
            number(summary.rows.size());
            for (const Summary::Row& row : summary.rows) {
                std::visit(*this, row.key.is);
                std::visit(*this, row.value.is);
            }
        });
    }

    void end(const std::vector<Diagnostic>& losses) override {
        frame(Frame::End, [&] {
            number(losses.size());
            for (const Diagnostic& loss : losses)
                text(loss.message);
        });
    }

    void operator()(Value::Unavailable /*unused*/) { tag(Tag::Unavailable); }
    void operator()(bool truth) { tag(truth ? Tag::True : Tag::False); }
    void operator()(u64 value) { tag(Tag::Unsigned).number(value); }
    void operator()(i64 value) {
        tag(Tag::Signed).number(static_cast<u64>(value) << 1 ^ static_cast<u64>(value >> 63));
    }
    void operator()(double value) { tag(Tag::Float).number(std::bit_cast<u64>(value)); }
    void operator()(Value::Hex hex) { tag(Tag::Hex).number(hex.bits); }
    void operator()(const Value::Word& value) { tag(Tag::Word).text(value.text); }
    void operator()(const Value::Text& value) {
        tag(value.cut ? Tag::CutText : Tag::Text).text(value.bytes);
    }
    void operator()(const Value::Members& value) { tag(Tag::Members).members(value); }
    void operator()(const Value::Pointer& pointer) {
        tag(Tag::Pointer).number(pointer.address);
        name(pointer.symbol);
    }
    void operator()(const Value::Formatted& value) {
        tag(Tag::Formatted).text(value.text);
        std::visit(*this, value.plain.front().is);
    }
    void operator()(const Value::Elements& elements) {
        tag(Tag::Elements).number(elements.size());
        for (const Value& element : elements)
            std::visit(*this, element.is);
    }

private:
    void add_word(u32 value) { out.append(reinterpret_cast<const char*>(&value), sizeof value); }

    template <typename Body>
    void frame(Frame kind, Body write_body) {
        const size_t start = out.size();
        out.append(2 * sizeof(u32), '\0');
        out += static_cast<char>(kind);
        write_body();
        const std::string_view body = std::string_view(out).substr(start + (2 * sizeof(u32)));
        if (body.size() > recording::largest_frame)
            fail("a summary is too large for a recording", "leave it out with --no-summary");
        const u32 head[] = {static_cast<u32>(body.size()), recording::checksum(body)};
        std::memcpy(&out[start], head, sizeof head);
    }

    RecordingWriter& tag(Tag kind) {
        out += static_cast<char>(kind);
        return *this;
    }

    void number(u64 value) {
        for (; value > 0x7f; value >>= 7)
            out += static_cast<char>(value | 0x80);
        out += static_cast<char>(value);
    }

    void text(std::string_view value) {
        number(value.size());
        out += value;
    }

    void name(const std::string& value) {
        const auto [known, is_new] = names_.try_emplace(value, names_.size() + 1);
        number(is_new ? 0 : known->second);
        if (is_new)
            text(value);
    }

    void members(const Value::Members& all) {
        number(all.size());
        for (const NamedValue& member : all) {
            name(member.name);
            std::visit(*this, member.value.is);
        }
    }

    void stack(const CallStack& frames) {
        number(frames.size());
        for (const StackFrame& one : frames) {
            for (const u64 field : {one.address, one.offset, one.line})
                number(field);
            number((one.inlined ? recording::inlined : 0U) |
                   (one.in_kernel ? recording::in_kernel : 0U));
            for (const std::string* field : {&one.symbol, &one.object, &one.file})
                name(*field);
        }
    }

    std::unordered_map<std::string, u64> names_;
};

} // namespace

u32 recording::checksum(std::string_view body) {
    return static_cast<u32>(crc32_z(0, bytes_of(body).data(), body.size()));
}

std::unique_ptr<Writer> recording_writer(const Value::Members& header) {
    return std::make_unique<RecordingWriter>(header);
}

} // namespace probec
