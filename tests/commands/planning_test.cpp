#include "commands/planning/script.h"
#include "commands/planning/signature_check.h"
#include "commands/planning/site_report.h"

#include <gtest/gtest.h>

namespace probec::testing {
namespace {

std::string error_of(const std::function<void()>& step) {
    try {
        step();
    } catch (const Error& error) {
        return render(error.diagnostic, "error");
    }
    return "";
}

TEST(Planning, OptionsBecomeAFilterASinkAndHiddenArguments) {
    const ScriptSection section =
        read_script(
            {.specs = {"f a"}, .condition = "a > b", .tallies = {{PROBEC_TALLY_COUNT, "c"}}})
            .sections.at(0);
    EXPECT_EQ(section.filter.condition.value().text, ">");
    EXPECT_EQ(tallies_of(section.sink).size(), 1U);
    EXPECT_EQ(std::ranges::count_if(section.spec.arguments, &ArgumentSpec::hidden), 2);
    EXPECT_TRUE(std::holds_alternative<ToFtrace>(
        read_script({.specs = {"f"}, .to_ftrace = true}).sections.at(0).sink));
}

TEST(Planning, ProbeIsRefusedOnlyOnceEverySiteIsSkipped) {
    const Site site{.target = std::make_shared<const Target>(Target{.arch = &x86_64()}),
                    .symbol = "f"};
    Plan plan;
    plan.add_probe({{.name = "e", .sites = {site, site}}});
    EXPECT_EQ(plan.variants.size(), 1U);
    plan.skip({{0, Reason::Noinstr}});
    EXPECT_EQ(error_of([&] { require_live_sites(plan); }), "");
    plan.skip({{1, Reason::BugTrap}});
    EXPECT_NE(error_of([&] { require_live_sites(plan); }).find("f+0: the instruction is a BUG"),
              std::string::npos);
}

TEST(Planning, HandlerMayNotTakeMoreThanItsSectionNames) {
    const Handler handler{"h", "e=f", {.parameters = {{"extra", "int"}}, .known = true}};
    const auto problems = check_signature(handler, {.sites = {Site{}}});
    ASSERT_EQ(problems.size(), 1U);
    EXPECT_EQ(std::tie(problems[0].is_error, problems[0].parameter), std::tuple(true, "extra"));
}

} // namespace
} // namespace probec::testing
