#include "compiler/compiler.h"
#include "compiler/object/core_access.h"
#include "compiler/object/object.h"

#include <gtest/gtest.h>

namespace probec::testing {
namespace {

CompileResult compiled(const std::string& body, std::vector<std::string> defines = {}) {
    return compile({.path = "s.c",
                    .source = "#include <bpf.h>\n" + body,
                    .defines = std::move(defines),
                    .arch = &x86_64(),
                    .kernel_version = 0x060100});
}

BpfObject object_of(const std::string& body) {
    CompileResult result = compiled(body);
    EXPECT_EQ(result.diagnostics, "");
    return read_object("s.o", std::move(result.object));
}

TEST(Compiler, HandlerKeepsItsSectionLineAndParameters) {
    const Handler handler =
        object_of("\r\nSEC(\"e=f a b\")\r\nint h(void *c, int err, short a, char *b) { return a; }")
            .handlers.at(0);
    EXPECT_EQ(std::tie(handler.name, handler.section, handler.line),
              std::tuple("h", "e=f a b", 4U));
    const auto& parameters = handler.signature.parameters;
    ASSERT_EQ(parameters.size(), 2U);
    EXPECT_EQ(std::tie(parameters[0].size, parameters[0].is_signed), std::tuple(2U, true));
    EXPECT_EQ(parameters[1].kind, Parameter::Kind::Pointer);
}

TEST(Compiler, ErrorNamesTheScriptsLineAndADefineMendsIt) {
    const std::string source = "SEC(\"e=f\") int h(void *c) {\n return LIMIT; }";
    EXPECT_NE(compiled(source).diagnostics.find("s.c:3:9: error:"), std::string::npos);
    EXPECT_EQ(compiled(source, {"LIMIT=2"}).errors, 0U);
}

TEST(Compiler, ContextCountsAsUsedOnAnyPathOfThatHandlerAlone) {
    const BpfObject object = object_of(R"(
SEC("e=f a") int never(long *c, int err, int a) { return a > bpf_ktime_get_ns(); }
SEC("e=f a") int sometimes(long *c, int err, int a) { return a ? *c : 0; })");
    EXPECT_FALSE(object.handlers.at(0).signature.uses_context);
    EXPECT_TRUE(object.handlers.at(1).signature.uses_context);
}

TEST(Compiler, CoreAccessIsNamedAsInTheSource) {
    const BpfObject object = object_of(R"(
struct inner { int first, wanted; } __attribute__((preserve_access_index));
struct outer { long pad; union { struct inner all[3]; }; } __attribute__((preserve_access_index));
SEC("raw_tp/x") int h(struct outer *o) { return o->all[2].wanted; })");
    EXPECT_EQ(core_access_at(object, "h", 0), "struct outer.all[2].wanted");
    EXPECT_EQ(core_access_at(object, "h", 1), std::nullopt);
}

} // namespace
} // namespace probec::testing
