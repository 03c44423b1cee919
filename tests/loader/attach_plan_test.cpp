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

// The BTF of `long work(struct file *, int, char **)`.
SharedBtf work_types() {
    Btf types(btf__new_empty());
    const int number = btf__add_int(types.get(), "int", 4, BTF_INT_SIGNED);
    const int wide = btf__add_int(types.get(), "long", 8, BTF_INT_SIGNED);
    const int file = btf__add_ptr(types.get(), btf__add_struct(types.get(), "file", 8));
    const int strings = btf__add_ptr(types.get(), btf__add_ptr(types.get(), number));
    const int prototype = btf__add_func_proto(types.get(), wide);
    for (const int parameter : {file, number, strings})
        btf__add_func_param(types.get(), "parameter", parameter);
    btf__add_func(types.get(), "work", BTF_FUNC_GLOBAL, prototype);
    return types;
}

Site entry_of_work(Expr value, const char* file = "fs/work.c") {
    Site site = entry();
    site.symbol = "work";
    site.file = file;
    site.has_unique_symbol = true;
    site.arguments[0].location = std::move(value);
    return site;
}

TEST(AttachPlan, TrampolineServesOnlyWhatItSavesWhole) {
    const AttachPolicy policy{.kernel_has = newest.kernel_has,
                              .choice = MechanismChoice::Trampoline,
                              .kernel_types = work_types};
    const auto saved = [](const char* name) {
        return expr::reg(x86_64().find_register(name)->number);
    };
    EXPECT_EQ(mechanisms(entry_of_work(saved("di")), policy), "fentry");
    EXPECT_EQ(mechanisms(entry_of_work(expr::extend(saved("si"), 32, true)), policy), "fentry");
    for (const char* name : {"si", "dx", "cx", "sp"})
        EXPECT_EQ(mechanisms(entry_of_work(saved(name)), policy), "kprobe-multi") << name;
    EXPECT_EQ(mechanisms(entry_of_work(saved("di"), "kernel/locking/work.c"), policy),
              "kprobe-multi");
    EXPECT_EQ(mechanisms(entry_of_work(saved("di")), policy, true), "kprobe");
}

TEST(AttachPlan, TrampolineIsChosenUnaskedOnlyWhereItLosesNoHit) {
    AttachPolicy policy{.kernel_has = newest.kernel_has,
                        .choice = MechanismChoice::Auto,
                        .kernel_types = work_types};
    Site site = entry_of_work(expr::reg(x86_64().result_registers[0]));
    site.at_return = true;
    site.saved = {expr::time()};
    EXPECT_EQ(mechanisms(site, policy), "kretprobe, kprobe-multi");
    policy.is_preemptible = false;
    EXPECT_EQ(mechanisms(site, policy), "fexit, fentry");
    site.saved.clear();
    EXPECT_EQ(mechanisms(site, policy), "kretprobe, kprobe-multi");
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
