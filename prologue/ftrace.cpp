// bpf_trace_vprintk() formats the line, and cannot leave a value out. So if an argument is
// unavailable, its conversion is overwritten with a "%s" that is padded with flags to the same
// length, and its value with the address of the string "<unavailable>".

#include "prologue/ftrace.h"

#include "common/base/error.h"
#include "common/model/record.h"
#include "prologue/expr_compiler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace probec {
namespace {

// bpf_trace_vprintk() has a 512-byte buffer for all the values of a line.
constexpr u64 line_bytes = 480;

// bpf_trace_vprintk() takes only ASCII formats, and a '%' in a name would start a conversion.
std::string plain(std::string text) {
    std::ranges::replace_if(text, [](char c) { return c == '%' || c < ' ' || c > '~'; }, '?');
    return text;
}

std::string conversion_for(const Argument& argument) {
    const ValueType& type = *argument.type;
    if (type.kind == ValueType::Kind::String || type.kind == ValueType::Kind::Characters)
        return "\"%s\"";
    if (type.is_copied() || type.kind == ValueType::Kind::Float)
        fail(fmt::format("--ftrace writes integers, pointers and strings, but '{}' is '{}'",
                         argument.name, type.name),
             "name its members, or give it a type such as :x64");
    if (type.kind == ValueType::Kind::Pointer || type.kind == ValueType::Kind::Hex)
        return "0x%llx";
    return type.is_signed ? "%lld" : "%llu";
}

class Writer {
public:
    Writer(Assembler& out, const Site& site, const PayloadLayout& layout)
        : out_(out), site_(site), layout_(layout), end_(layout.size),
          unavailable_at_(add_text("<unavailable>")),
          values_at_(reserve(PROBEC_PRINTK_ARGUMENTS * sizeof(u64))) {}

    u64 write(const std::string& name) {
        format_ = plain(name) + '(';
        for (size_t i = 0; i < site_.arguments.size(); i++) {
            const Argument& argument = site_.arguments[i];
            if (argument.hidden)
                continue;
            const u64 bytes = argument.type->is_copied() ? argument.type->size + 1 : 8;
            if (!slots_.empty() &&
                (slots_.size() == PROBEC_PRINTK_ARGUMENTS || bytes_ + bytes > line_bytes)) {
                print(", ...)");
                format_ = plain(name) + "(..., ";
            }
            bytes_ += bytes;
            format_ += (slots_.empty() ? "" : ", ") + plain(argument.name) + ": ";
            const std::string conversion = conversion_for(argument);
            slots_.push_back({i, format_.size(), conversion.size()});
            format_ += conversion;
        }
        print(!site_.doubt ? ")" : ") [unsure]");
        return end_;
    }

private:
    struct Slot {
        size_t argument;
        size_t at; // in the format
        size_t size;
    };

    i64 reserve(u64 size) {
        return static_cast<i64>(std::exchange(end_, end_ + round_up(size, 8)));
    }

    i64 add_text(const std::string& text) {
        const i64 start = reserve(text.size() + 1);
        for (size_t at = 0; at <= text.size(); at += 8) {
            u64 word = 0;
            std::memcpy(&word, text.data() + at, std::min<size_t>(text.size() - at, 8));
            out_.set(R0, word);
            out_.store(payload_register, start + static_cast<i64>(at), R0);
        }
        return start;
    }

    void load_value(size_t index) {
        const ValueType& type = *site_.arguments[index].type;
        if (!type.is_copied()) {
            out_.load(R0, payload_register, static_cast<i64>(layout_.word_at(index)));
            if (type.kind == ValueType::Kind::Hex)
                out_.extend(R0, type.bits, false);
            return;
        }
        // Make a NUL-terminated copy with only printable ASCII, which is safe on a terminal.
        const u64 size = std::min(type.size, line_bytes);
        const i64 copy = reserve(size + 4);
        out_.point(R1, payload_register, copy);
        out_.point(R2, payload_register, static_cast<i64>(layout_.copy_at[index]));
        out_.set(R3, size);
        out_.set(R4, type.kind == ValueType::Kind::String ? size - 2 : size);
        out_.call(Routine::Tame);
        out_.point(R0, payload_register, copy);
    }

    void print(const std::string& ending) {
        format_ += ending;
        const i64 format_at = add_text(format_);
        for (size_t i = 0; i < slots_.size(); i++) {
            const Slot& slot = slots_[i];
            load_value(slot.argument);
            out_.load(R1, payload_register, static_cast<i64>(slot.argument / 8), 1);
            out_.compute(BPF_AND, R1, i64{1} << slot.argument % 8);
            const auto available = out_.jump_if(BPF_JEQ, R1, i64{0});
            const std::string replacement = '%' + std::string(slot.size - 2, '-') + 's';
            for (size_t at = 0; at < slot.size; at++) {
                out_.set(R0, static_cast<u8>(replacement[at]));
                out_.store(payload_register, format_at + static_cast<i64>(slot.at + at), R0, 1);
            }
            out_.point(R0, payload_register, unavailable_at_);
            out_.land(available);
            out_.store(payload_register, values_at_ + static_cast<i64>(i * 8), R0);
        }
        out_.point(R1, payload_register, format_at);
        out_.set(R2, format_.size() + 1);
        out_.point(R3, payload_register, values_at_);
        out_.set(R4, slots_.size());
        out_.call(Routine::Ftrace);
        slots_.clear();
        bytes_ = 0;
    }

    Assembler& out_;
    const Site& site_;
    const PayloadLayout& layout_;
    u64 end_;
    i64 unavailable_at_;
    i64 values_at_;
    std::string format_;
    std::vector<Slot> slots_;
    u64 bytes_ = 0;
};

} // namespace

u64 write_to_ftrace(Assembler& out, const std::string& name, const Site& site,
                    const PayloadLayout& layout) {
    constexpr u64 largest_map_value = 32760;
    const u64 size = Writer(out, site, layout).write(name);
    if (size > largest_map_value)
        fail("the arguments are too large for --ftrace", "ask for fewer, or lower --string-size");
    return size;
}

} // namespace probec
