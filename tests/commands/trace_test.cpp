#include "commands/trace/decode_call.h"
#include "commands/trace/decode_number.h"
#include <arpa/inet.h>
#include <csignal>
#include <sys/mman.h>

#include <gtest/gtest.h>

namespace probec::testing {
namespace {

TEST(SystemCalls, FailureHasItsErrnoByName) {
    const CallSignature signature;
    const Value::Members result = decode_call_result({.signature = &signature, .result = -ENOENT});
    EXPECT_EQ(to_text(*find_value(result, "errno")), "ENOENT");
    EXPECT_EQ(find_value(decode_call_result({.signature = &signature, .result = -4096}), "errno"),
              nullptr);
}

TEST(SystemCalls, FlagsSignalsAndAddressesAreThoseOfTheCLibrary) {
    EXPECT_EQ(to_text(named_value("protection", PROT_READ | PROT_EXEC | 0x100)), "READ|EXEC|0x100");
    EXPECT_EQ(to_text(signals_value(1U << (SIGINT - 1) | 1U << (SIGCHLD - 1))), "[INT, CHLD]");
    const sockaddr_in address{AF_INET, htons(8080), {inet_addr("192.0.2.7")}};
    EXPECT_EQ(
        to_text(socket_address_value({reinterpret_cast<const u8*>(&address), sizeof address})),
        "{ .family: INET, port: 8080, addr: 192.0.2.7 }");
}

TEST(SystemCalls, PathIsWholeOrShownAsItsAddress) {
    const auto pointer =
        std::make_shared<const ValueType>(ValueType{ValueType::Kind::Pointer, "", 8, 64});
    const CallSignature signature{
        .arguments = {{.name = "name", .type = pointer, .rules = {{"", "", Shape::Path}}}}};
    const auto shown = [&](std::optional<std::string> bytes) {
        return to_text(
            decode_call_arguments({&signature, {0x10}, {{0, false, std::move(bytes)}}}, 4)
                .at(0)
                .value);
    };

    EXPECT_EQ(shown(std::string("abcde", 6)), R"("abcde")");
    EXPECT_EQ(shown(std::nullopt), "0x10");
}

} // namespace
} // namespace probec::testing
