#include "common/kernel/facts.h"
#include "common/kernel/tracefs.h"

#include <gtest/gtest.h>

namespace probec::testing {
namespace {

KernelFacts kernel(std::optional<bool> in_btf, std::optional<bool> in_symbols,
                   const std::optional<std::string>& config = {}) {
    return KernelFacts({[=](std::string_view) { return in_btf; },
                        [=](std::string_view) { return in_symbols; }, [=] { return config; }});
}

TEST(KernelFacts, BtfComesBeforeSymbolsAndNoSourceIsUnknown) {
    EXPECT_EQ(kernel(false, true).answer(Feature::KprobeMulti), Answer::No);
    EXPECT_EQ(kernel({}, true).answer(Feature::KprobeMulti), Answer::Yes);
    EXPECT_EQ(kernel({}, {}).answer(Feature::KprobeMulti), Answer::Unknown);
    EXPECT_FALSE(kernel({}, {}).has(Feature::KprobeMulti));
    EXPECT_TRUE(kernel({}, false).has(Feature::PrivateStacks));
}

TEST(KernelFacts, ConfigDecidesWhereASymbolMayHaveBeenInlined) {
    const auto answer = [](const std::optional<std::string>& config) {
        return kernel(true, false, config).answer(Feature::RefusesNotrace);
    };
    EXPECT_EQ(answer("# CONFIG_KPROBE_EVENTS_ON_NOTRACE is not set\n"), Answer::Yes);
    EXPECT_EQ(answer("CONFIG_KPROBE_EVENTS_ON_NOTRACE=y\n"), Answer::No);
    EXPECT_EQ(answer(std::nullopt), Answer::Unknown);
}

TEST(TraceFormat, HasArraysDynamicFieldsAndFieldsThatPrintAsSymbols) {
    const TraceFormat format = parse_trace_format(
        "name: e\nID: 7\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
        "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
        "\tfield:__rel_loc char[] path;\toffset:24;\tsize:4;\tsigned:0;\n"
        "\tfield:const void * fn;\toffset:32;\tsize:8;\tsigned:0;\n\n"
        "print fmt: \"%s %ps\", REC->comm, (void *)REC->fn\n");
    ASSERT_EQ(std::pair(format.id, format.fields.size()), std::pair(u64{7}, size_t{3}));
    const auto& fields = format.fields;
    EXPECT_EQ(std::tie(fields[0].type, fields[0].is_array, fields[0].names_code),
              std::tuple("char", true, false));
    EXPECT_EQ(std::tie(fields[1].type, fields[1].indirection),
              std::tuple("char", TraceField::Indirection::Relative));
    EXPECT_EQ(std::tie(fields[2].type, fields[2].offset, fields[2].names_code),
              std::tuple("const void *", 32U, true));
}

} // namespace
} // namespace probec::testing
