#include "output/decode.h"
#include "output/json.h"
#include "output/printk.h"
#include "output/writer.h"
#include "support/property.h"

#include <nlohmann/json.hpp>

#include <array>
#include <cstring>

namespace probec::testing {
namespace {

std::string printk(std::string format, const std::vector<probec_printk_argument>& arguments) {
    format.resize(round_up(format.size() + 1, 8));
    const probec_printk head{static_cast<u32>(format.size()), static_cast<u32>(arguments.size())};
    std::string payload(reinterpret_cast<const char*>(&head), sizeof head);
    payload += format;
    for (const probec_printk_argument& argument : arguments)
        payload.append(reinterpret_cast<const char*>(&argument), sizeof argument);
    return format_printk(bytes_of(payload));
}

std::string text_for(const ValueType& type, std::string_view bytes) {
    std::string text;
    append_text(text, copied_value(type, bytes_of(bytes)));
    return text;
}

TEST(Printk, NumbersComeOutAsPrintfsDo) {
    for_all([] {
        const std::string flags = std::array{"", "0", "-", "+", "+0", "#", "#0"}[Choices::below(7)];
        const std::string width = std::array{"", "3", "22", ".0", "9.5"}[Choices::below(5)];
        const bool is_long = Choices::below(2) == 0;
        const std::string format =
            "a%%%" + flags + width + (is_long ? "l" : "") + "diuxXo"[Choices::below(6)] + 'b';
        const u64 value = Choices::word();
        char expected[64];
        (void)(is_long ? std::snprintf(expected, sizeof expected, format.c_str(), value)
                       : std::snprintf(expected, sizeof expected, format.c_str(),
                                       static_cast<u32>(value)));
        return printk(format + '\n', {{value}}) == expected;
    });
}

TEST(Style, NameIsAddedToTheNumberInTextOnly) {
    using enum ValueType::Style;
    const auto shown = [](ValueType::Style style, u64 size, u64 bits) {
        return scalar_value({.size = size,
                             .bits = size * 8,
                             .enumerators = {{"BOTH", 3}, {"LOW", 1}},
                             .style = style},
                            bits);
    };
    EXPECT_EQ(to_text(shown(Flags, 4, 0x13)), "19 (BOTH|0x10)");
    EXPECT_EQ(to_text(shown(Flags, 4, 0x10)), "16");
    EXPECT_EQ(to_text(shown(Errno, 4, 0xffffffea)), "4294967274 (-EINVAL)");
    EXPECT_EQ(to_text(shown(Errno, 4, 5)), "5");
    EXPECT_EQ(to_text(shown(Mode, 2, 041777)), "17407 (S_IFDIR|01777)");
    EXPECT_EQ(to_text(shown(BigEndian, 2, 0x5000)), "20480 (ntohs 80)");
    EXPECT_EQ(to_text(shown(BigEndian, 4, 0x0100007f)), "16777343 (ntohl 2130706433, 127.0.0.1)");
    EXPECT_EQ(json_line({{"device", shown(Device, 4, 0x800001)}}), "{\"device\":8388609}\n");
}

TEST(Printk, WhatCouldNotBeReadSaysSo) {
    EXPECT_EQ(printk("%s %s %pI4 %d", {{1, 3, "hi"}, {1, -14, ""}, {1, 0, "\x7f\0\0\1"}}),
              "hi <unavailable> 127.0.0.1 <unavailable>");
}

TEST(Json, StringsAreTheLibrarys) {
    for_all([] {
        std::string text;
        for (u64 left = Choices::below(6); left != 0; left--)
            text += std::array{
                "a", "\"", "\\", "\n", "\x01", "\x7f", "é", "€", "😀"}[Choices::below(9)];
        std::string ours;
        append_json(ours, text);
        return ours == nlohmann::json(text).dump(-1, ' ', true);
    });
}

TEST(Value, CutStringIsMarkedAndOneThatJustFitsIsNot) {
    using namespace std::string_view_literals;
    EXPECT_EQ(text_for({ValueType::Kind::String}, "abc\0\0"sv), "\"abc\"");
    EXPECT_EQ(text_for({ValueType::Kind::String}, "abcd\0"sv), "\"abc\"...");
    EXPECT_EQ(text_for({ValueType::Kind::Characters}, "abcd"), "\"abcd\"");
}

TEST(Value, StructsHaveTheCompilersBitfields) {
    const struct {
        unsigned a : 3;
        int b : 9;
    } sample{5, -200};
    const auto integer = [](bool is_signed) {
        return std::make_shared<ValueType>(
            ValueType{ValueType::Kind::Integer, "", 4, 32, is_signed});
    };
    const ValueType type{.kind = ValueType::Kind::Struct,
                         .size = 4,
                         .fields = {{"a", 0, 3, integer(false)}, {"b", 3, 9, integer(true)}}};
    EXPECT_EQ(text_for(type, {reinterpret_cast<const char*>(&sample), 4}), "{a: 5, b: -200}");
    EXPECT_EQ(text_for({ValueType::Kind::Integer, "", 16, 128, true}, std::string(16, '\xff')),
              "-1");
}

TEST(Event, NameOfTheTaskCannotSteerATerminal) {
    const Origin origin{.name = "e", .site = "f+0", .doubt = Reason::SharedAddress};
    Event event =
        event_from({.time = 1'000'000, .tid = 7, .comm = "\x1b[2J\xff"}, Event::Kind::Hit, origin);
    event.arguments = {{"a"}};
    const auto text = text_writer(false);
    const auto json = json_writer();
    text->add(event);
    text->out.clear();
    event.time = 3'500'000;
    text->add(event);
    json->add(event);
    const std::string lines = text->out + json->out;
    EXPECT_EQ(
        lines,
        R"(     2.500 \x1b[2J\xff/7 e(a: <unavailable>) [unsure])"
        "\n"
        R"({"time":3500000,"cpu":0,"pid":0,"tid":7,"comm":"\u001b[2J\\xff","probe":"e","site":"f+0","args":{"a":null},"unsure":"other paths through the code may reach this address too","unsure_code":"shared_address"})"
        "\n");
}

} // namespace
} // namespace probec::testing
