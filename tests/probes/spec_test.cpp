#include "probes/spec/spec.h"
#include "support/property.h"

namespace probec::testing {
namespace {

Spec section(const std::string& text) {
    return parse_spec(text, SpecSource::Section);
}

std::vector<Step::Kind> steps_of(const std::string& argument) {
    std::vector<Step::Kind> kinds;
    const Spec spec = section("e=f " + argument);
    for (const Step& step : spec.arguments.at(0).steps)
        kinds.push_back(step.kind);
    return kinds;
}

// The text that an error's caret is under.
std::string blamed(const std::string& text) {
    const Diagnostic error = failure_of([&] { section(text); });
    const Span span = error.span.value_or(Span{});
    return text.substr(span.begin, span.size);
}

TEST(Spec, ReadsSettingsEventAndPoint) {
    const Spec spec = section(" exec=/bin/a b; inlines = no;\ngroup:name = ns::f@dir/a-b.c:12\tx");
    EXPECT_EQ(spec.program, "/bin/a b");
    EXPECT_FALSE(spec.inlines);
    EXPECT_EQ(spec.event, "name");
    EXPECT_EQ(spec.point.function, "ns::f");
    EXPECT_EQ(spec.point.file, "dir/a-b.c");
    EXPECT_EQ(spec.point.line, 12U);
    EXPECT_EQ(spec.arguments.size(), 1U);
}

TEST(Spec, TellsPointsApart) {
    EXPECT_EQ(section("e=f.isra.0+0x10").point.function, "f.isra.0");
    EXPECT_EQ(section("e=f.isra.0+0x10").point.offset, 16U);
    EXPECT_EQ(section("e=0xff10").point.offset, 0xff10U);
    EXPECT_EQ(section("e=open.c:7").point.file, "open.c");
    EXPECT_EQ(section("e=f;ret=* x").point.pattern, "ret=*");
    EXPECT_EQ(section("module=m;e=a.c;'x = 1;' x").point.pattern, "x = 1;");
    EXPECT_TRUE(section("e=f%return $retval").point.at_return);
}

TEST(Spec, StepsApplyInCsOrder) {
    using enum Step::Kind;
    EXPECT_EQ(steps_of("*a->b.c[2]"), (std::vector{Arrow, Dot, Index, Dereference}));
    EXPECT_EQ(steps_of("((struct file *) p)->f"), (std::vector{Cast, Arrow}));
    EXPECT_EQ(steps_of("(long)&(p)[1]"), (std::vector{Index, AddressOf, Cast}));
    EXPECT_EQ(steps_of("a->b@user->c"), (std::vector{Arrow, MarkUser, Arrow}));
    EXPECT_EQ(steps_of("+u8(-16(%di))"), (std::vector{RawLoad, MarkUser, RawLoad}));
}

TEST(Spec, ArgumentsGetDistinctNames) {
    const Spec spec = section("e=f a->x b.x:s16@user n=c *p v@dir/file.c->y");
    std::vector<std::string> names;
    names.reserve(spec.arguments.size());
    for (const ArgumentSpec& argument : spec.arguments)
        names.push_back(argument.name);
    EXPECT_EQ(names, (std::vector<std::string>{"x", "x_2", "n", "p", "y"}));
    EXPECT_TRUE(spec.arguments[1].user);
    EXPECT_EQ(spec.arguments[1].format.bits, 16U);
    EXPECT_EQ(spec.arguments[4].root_file, "dir/file.c");
}

TEST(Spec, SpacesSeparateArgumentsUnlessTheyAreInAnExpression) {
    const auto names_in = [](const std::string& text) {
        std::string names;
        for (const ArgumentSpec& argument : section("e=f " + text).arguments)
            names += argument.name + ';';
        return names;
    };
    EXPECT_EQ(names_in("a + 1 (b * c) 'd & e':x f(g, h) i ? j : k"),
              "a + 1;b * c;d & e;f(g, h);i ? j : k;");
    EXPECT_EQ(names_in("a * p +8(%di) -8(%sp) (t)*q x??y z?"), "a;p;di;sp;q;x;z;");
    EXPECT_EQ(section("e=f a+b:x").arguments.at(0).format.kind, Format::Kind::Hex);
    EXPECT_TRUE(section("e=f|g%return").point.at_return);
}

TEST(Spec, ErrorsPointAtTheirCause) {
    EXPECT_EQ(blamed("vfs_read count"), "vfs_read");
    EXPECT_EQ(blamed("inline=no;e=f"), "inline");
    EXPECT_EQ(blamed("e=f:1+2"), "+2");
    EXPECT_EQ(blamed("e=f a:u7"), "u7");
    EXPECT_EQ(blamed("e=f a[i+]"), "]");
    EXPECT_EQ(blamed("e=f a, b"), ",");
    EXPECT_EQ(blamed("e=f $retval"), "$retval");
    EXPECT_EQ(blamed("e=f " + std::string(5000, '(') + "a"), "(");
}

TEST(Spec, AnyTextParsesOrIsBlamedWithinItself) {
    for_all([] {
        const std::string text = "e=" + Choices::text("fu8s ;:=@%$*&()[]->.+\\'x0");
        try {
            return !section(text).event.empty();
        } catch (const Error& error) {
            const auto& span = error.diagnostic.span;
            return span && span->begin <= text.size() && !error.diagnostic.notes.empty();
        }
    });
}

} // namespace
} // namespace probec::testing
