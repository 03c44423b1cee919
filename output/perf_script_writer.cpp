#include "common/base/text.h"
#include "output/writer.h"

#include <fmt/core.h>

namespace probec {
namespace {

std::string bytes_of_output(const Value::Members& arguments) {
    if (find_value(arguments, "text") != nullptr)
        return std::string(message_of(arguments)) + '\0';
    const std::string digits = arguments.empty() ? "" : to_text(arguments[0].value);
    std::string bytes;
    for (size_t at = 0; at + 1 < digits.size(); at += 2)
        bytes += static_cast<char>(parse_number(digits.substr(at, 2), 16).value_or(0));
    return bytes;
}

class PerfScriptWriter final : public Writer {
public:
    void add(const Event& event) override {
        if (event.kind == Event::Kind::CallBegun)
            return;
        const Origin& origin = *event.origin;
        const std::string name =
            origin.address == 0
                ? origin.name
                : (origin.group.empty() ? "perf_bpf_probe" : origin.group) + ':' + origin.name;
        // As in perf script, comm is not padded if a stack follows: it would look like a frame.
        out +=
            fmt::format("{:>{}} {:5} [{:03}] {:5}.{:06}: {}:", printable(event.comm),
                        event.stack ? 1 : 16, event.tid, static_cast<int>(event.cpu),
                        event.time / 1'000'000'000, event.time / 1000 % 1'000'000, printable(name));
        if (origin.address != 0)
            out += fmt::format(" ({:x})", origin.address);
        if (event.kind == Event::Kind::Printk || event.kind == Event::Kind::Printf)
            out += ' ' + printable(trim(message_of(event.arguments)));
        else if (event.kind == Event::Kind::Output)
            add_dump(event.arguments);
        else
            add_fields(event.arguments);
        add_fields(event.details);
        out += !origin.doubt ? "\n" : " [unsure]\n";
        if (event.stack)
            add_stack(*event.stack);
    }

    // Summaries become # comments, which parsers of perf script output ignore.
    void add(const Summary& summary) override {
        std::string text;
        append_summary(text, summary, false);
        text.pop_back();
        for (const std::string_view line : split(text, '\n'))
            out += fmt::format("# {}\n", line);
    }

private:
    void add_fields(const Value::Members& fields) {
        for (const NamedValue& field : fields) {
            const auto* number = std::get_if<u64>(&field.value.is);
            out += fmt::format(" {}={}", printable(field.name),
                               number != nullptr ? fmt::format("{:#x}", *number)
                                                 : to_text(field.value));
        }
    }

    void add_dump(const Value::Members& arguments) {
        const std::string bytes = bytes_of_output(arguments);
        for (size_t at = 0; at < bytes.size(); at += 8) {
            std::string digits;
            std::string letters;
            for (const char c : bytes.substr(at, 8)) {
                digits += fmt::format(" {:02x}", static_cast<u8>(c));
                letters += c >= ' ' && c <= '~' ? c : '.';
            }
            out += fmt::format("\n{:>17} {:04x}:{:24}  {}", at == 0 ? "BPF output:" : "", at,
                               digits, letters);
        }
        if (find_value(arguments, "text") != nullptr)
            out += fmt::format("\n{:>17} {}", "BPF string:", probec::quoted(message_of(arguments)));
    }

    void add_stack(const CallStack& stack) {
        for (const StackFrame& frame : stack) {
            std::string line = frame.symbol.empty() ? "[unknown]" : frame.symbol;
            if (!frame.symbol.empty() && !frame.inlined)
                line += fmt::format("+{:#x}", frame.offset);
            line += fmt::format(" ({})", frame.inlined               ? "inlined"
                                         : frame.object == "vmlinux" ? "[kernel.kallsyms]"
                                         : frame.object.empty()      ? "[unknown]"
                                                                     : frame.object);
            out += fmt::format("\t{:16x} {}\n", frame.address, printable(line));
        }
        out += '\n';
    }
};

} // namespace

std::unique_ptr<Writer> perf_script_writer() {
    return std::make_unique<PerfScriptWriter>();
}

} // namespace probec
