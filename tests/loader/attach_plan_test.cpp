#include "common/base/text.h"
#include "loader/attach/attach_plan.h"

#include <gtest/gtest.h>

namespace probec::testing {
namespace {

const AttachPolicy newest{[](Feature) { return true; }};
const AttachPolicy oldest{[](Feature) { return false; }};

// With one argument, in the register that has this name.
Site entry(Target::Kind kind = Target::Kind::Kernel, const char* name = "di") {
    const auto type =
        std::make_shared<const ValueType>(ValueType{ValueType::Kind::Integer, "u64", 8, 64});
    return {.target = std::make_shared<const Target>(Target{.kind = kind, .arch = &x86_64()}),
            .arguments = {{"a", type, expr::reg(x86_64().find_register(name)->number)}}};
}

std::string mechanisms(const Site& site, const AttachPolicy& policy, bool uses_context = false) {
    Plan plan;
    plan.add_probe({.probe = {.sites = {site}}, .signature = {.uses_context = uses_context}});
    std::vector<std::string> names;
    for (const AttachPoint& point : plan_attachment(plan, 0, policy))
        names.emplace_back(point.mechanism->name);
    return join(names, ", ");
}

TEST(AttachPlan, KprobeMultiServesOnlyAnEntryThatCannotTellTheDifference) {
    EXPECT_EQ(mechanisms(entry(), newest), "kprobe-multi");
    EXPECT_EQ(mechanisms(entry(), oldest), "kprobe");
    EXPECT_EQ(mechanisms(entry(), newest, true), "kprobe");
    EXPECT_EQ(mechanisms(entry(), {newest.kernel_has, true}), "kprobe");
    EXPECT_EQ(mechanisms(entry(Target::Kind::Kernel, "bx"), newest), "kprobe");
    EXPECT_EQ(mechanisms(entry(Target::Kind::Module), newest), "kprobe");
    EXPECT_EQ(mechanisms(entry(Target::Kind::Program), newest), "uprobe");
}

TEST(AttachPlan, ExitsComeBeforeTheEntryAndASkippedSiteHasNothing) {
    Site site = entry();
    site.at_return = true;
    EXPECT_EQ(mechanisms(site, newest), "kretprobe, kprobe-multi");
    site.exits = {{{"", 8}}, {{"", 16}}};
    EXPECT_EQ(mechanisms(site, newest), "kprobe, kprobe, kprobe-multi");
    site.skipped = Reason::Noinstr;
    EXPECT_EQ(mechanisms(site, newest), "");
}

TEST(AttachPlan, SyscallTracepointIsDispatchedWhereItCouldBePreempted) {
    Site site = entry();
    site.trigger = {Trigger::Kind::Tracepoint, "syscalls:sys_enter_read"};
    EXPECT_EQ(mechanisms(site, newest), "raw_syscalls dispatch");
    EXPECT_EQ(mechanisms(site, oldest), "tracepoint");
    EXPECT_EQ(mechanisms(site, {newest.kernel_has, false, true}), "tracepoint");
}

} // namespace
} // namespace probec::testing
