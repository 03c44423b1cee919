#include "commands/inspect/follow.h"
#include "commands/inspect/readings.h"
#include "common/base/text.h"
#include "probes/resolver.h"
#include "support/shell.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace probec::testing {
namespace {

// The names of the arguments that `f` gets, with a '!' after each that is shown.
std::string followed(Following following) {
    const std::string folder(trim(shell("mktemp -d")));
    write_text(folder + "/p.c",
               "struct list_head { struct list_head *next; };\n"
               "struct s { long *count; struct list_head link; char *buffer; };\n"
               "long f(struct s *p, const char *text) { return *p->count + *text; }\n"
               "int main(void) {}");
    shell(fmt::format("cd {} && gcc -O2 -g p.c -o p", folder));
    Spec spec = parse_spec("f%return $params", SpecSource::CommandLine);
    inspect(spec, following);
    std::vector<std::string> names;
    for (const Argument& argument : Resolver({.program = folder + "/p"}).resolve(spec).arguments)
        names.push_back(argument.name + (argument.hidden ? "" : "!"));
    shell("rm -r " + folder);
    return join(names, " ");
}

TEST(Inspection, PointersAreFollowedToTheDepthButNotLinksOrBuffers) {
    EXPECT_EQ(followed({0}), "p! text!");
    EXPECT_EQ(followed({2}), "p! text! *p *text *p->count");
    EXPECT_EQ(followed({1, true}), "p! text! *p @*p *text @*text");
}

TEST(Inspection, ChangesAreNamedAsInCAndAMovedPointerIsOneChange) {
    const auto object = [](u64 address, u64 count) {
        return Value{Value::Members{
            {"&", {Value::Pointer{address}}}, {"same", {u64{1}}}, {"count", {count}}}};
    };
    Value::Members changes;
    add_changes(changes, "p", object(16, 1), object(16, 2));
    add_changes(changes, "q", object(16, 1), object(32, 2));
    EXPECT_EQ(to_text({changes}), "{p->count: {old: 1, new: 2}, q: {old: 0x10, new: 0x20}}");
}

} // namespace
} // namespace probec::testing
