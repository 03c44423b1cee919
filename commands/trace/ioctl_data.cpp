#include "commands/trace/ioctl_data.h"

#include "common/base/reader.h"
#include "common/base/text.h"

#include <sys/ioctl.h>

namespace probec {
namespace {

// Each is a run of equal numbers, with their names. A lone int has none.
struct IoctlData {
    u32 request = 0;
    bool is_output = false;
    const char* members = "";
    u64 member_size = sizeof(int);
};

constexpr const char* terminal_flags = "c_iflag c_oflag c_cflag c_lflag";
constexpr const char* window_size = "ws_row ws_col ws_xpixel ws_ypixel";

constexpr IoctlData ioctl_data[] = {{TCGETS, true, terminal_flags},
                                    {TCSETS, false, terminal_flags},
                                    {TCSETSW, false, terminal_flags},
                                    {TCSETSF, false, terminal_flags},
                                    {TIOCGWINSZ, true, window_size, sizeof(short)},
                                    {TIOCSWINSZ, false, window_size, sizeof(short)},
                                    {TIOCGPGRP, true},
                                    {TIOCSPGRP, false},
                                    {TIOCGPTN, true},
                                    {TIOCSPTLCK, false},
                                    {TIOCOUTQ, true},
                                    {FIONREAD, true},
                                    {FIONBIO, false},
                                    {FIOASYNC, false}};

const IoctlData* data_of(const CallValues& values) {
    const auto* found =
        std::ranges::find(ioctl_data, static_cast<u32>(values[1]), &IoctlData::request);
    return found != std::end(ioctl_data) ? found : nullptr;
}

} // namespace

bool has_ioctl_data(const CallValues& values) {
    return data_of(values) != nullptr;
}

Value ioctl_data_value(const CallValues& values, Bytes bytes, bool on_exit) {
    const IoctlData* data = data_of(values);
    if (data == nullptr || data->is_output != on_exit || bytes.size() < ioctl_data_bytes)
        return {};
    Reader reader(bytes, "an event");
    Value::Members members;
    for (const std::string_view name : words(data->members)) {
        const u64 number = reader.number(data->member_size);
        members.push_back({std::string(name), data->member_size == sizeof(int)
                                                  ? Value{Value::Hex{number}}
                                                  : Value{number}});
    }
    if (!members.empty())
        return {std::move(members)};
    const Value number{i64{reader.read<int>()}};
    return formatted('[' + to_text(number) + ']', number);
}

} // namespace probec
