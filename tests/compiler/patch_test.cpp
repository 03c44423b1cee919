#include "common/base/text.h"
#include "compiler/patch/additions.h"
#include "compiler/patch/diff.h"
#include "support/property.h"

#include <fmt/core.h>

namespace probec::testing {
namespace {

// Each line of `body` begins with a diff's mark. Gives each addition's anchors, with "; " between.
std::string anchors_in(std::string_view body) {
    std::string before = "int f(int a)\n{\n";
    std::string after = before;
    for (const std::string_view line : split(body, '\n')) {
        before += line[0] != '+' ? fmt::format("\t{}\n", line.substr(1)) : "";
        after += line[0] != '-' ? fmt::format("\t{}\n", line.substr(1)) : "";
    }
    const std::vector<Token> old_tokens = tokenise(before += "}\n");
    const std::vector<Token> new_tokens = tokenise(after += "}\n");
    const Statement old_file = parse_file(old_tokens);
    const Statement new_file = parse_file(new_tokens);
    std::vector<std::string> all;
    for (const Addition& addition : find_additions("f.c", old_file, new_file)) {
        std::vector<std::string> own;
        for (const Anchor& anchor : addition.anchors) {
            std::string& text =
                own.emplace_back(anchor.kind == Anchor::Kind::Line    ? std::to_string(anchor.line)
                                 : anchor.kind == Anchor::Kind::Entry ? "entry"
                                                                      : "return");
            for (const Anchor::Test& test : anchor.tests)
                text += fmt::format("{}{}", test.holds ? "" : "!", source_of(test.condition));
        }
        all.push_back(addition.function == nullptr ? "file" : join(own, " "));
    }
    return join(all, "; ");
}

std::string refusal_of(std::string_view body) {
    const Diagnostic error = failure_of([&] { anchors_in(body); });
    return fmt::format("{}: {}", error.position.value_or(SourcePosition{}).line, error.message);
}

TEST(Patch, AdditionRunsBeforeTheNextStatementWithCode) {
    EXPECT_EQ(anchors_in(" g();\n+p(\"}\");\n int b;\n /* ; */\n h();"), "6");
    EXPECT_EQ(anchors_in(" int b;\n+p();\n b = 1;"), "4 entry");
    EXPECT_EQ(anchors_in(" list_for_each(a, b)\n+{ p();\n g();\n+}\n h();"), "4");
    EXPECT_EQ(anchors_in(" g();\n out:\n+p();\n return 0;"), "5");
    EXPECT_EQ(anchors_in(" g();\n+p(a);"), "return");
}

TEST(Patch, BranchCanBeFoundByRepeatingItsTest) {
    EXPECT_EQ(anchors_in(" g();\n-if (a)\n+if (a) {\n+p();\n return 1;\n+}"), "5 4(a)");
    EXPECT_EQ(anchors_in(" g();\n if (a)\n h();\n else if (b)\n i();\n+else\n+p();"),
              "6!(b) 4!(a)!(b)");
    EXPECT_EQ(anchors_in(" if (a)\n return 1;\n+p();\n g();"), "5 3!(a) entry!(a)");
    EXPECT_EQ(anchors_in(" #if A\n if (a)\n return 1;\n #endif\n+p();\n g();"), "7");
    EXPECT_EQ(anchors_in(" if (a)\n g();\n #if B\n else if (b) {\n+p();\n h();\n }\n #endif"),
              "7 6(b)");
    EXPECT_EQ(anchors_in(" g();\n if (a++) {\n+p();\n return 1;\n }"), "5");
    EXPECT_EQ(anchors_in(" g();\n if (f(1)) {\n+p();\n return 1;\n }"), "5");
}

TEST(Patch, PlaceThatOtherPathsShareHasNoAnchor) {
    EXPECT_EQ(anchors_in(" g();\n+p();\n out:\n return 0;"), "");
    EXPECT_EQ(anchors_in(" if (a) {\n g();\n+p();\n }\n return 0;"), "");
    EXPECT_EQ(anchors_in("-g(); h();\n+g(); p(); h();"), "");
    EXPECT_EQ(anchors_in(" a++;\n+p(a);"), "");
    EXPECT_EQ(anchors_in(" #if A\n g();\n+p();\n #else\n return 1;\n #endif"), "");
}

TEST(Patch, ChangeOfBehaviourIsRefusedAtItsLine) {
    EXPECT_EQ(refusal_of(" g();\n if (a) {\n-h(1);\n+h(2);\n }"),
              "5: the patch changes or removes 'h(1);'");
    EXPECT_EQ(refusal_of(" if (a)\n+p();\n return 1;"),
              "4: the patch changes or removes 'return 1;'");
    EXPECT_EQ(refusal_of("+if (a)\n g();"), "3: the patch changes or removes 'g();'");
    EXPECT_EQ(refusal_of(" g();\n+if (a)\n+return 1;\n h();"),
              "5: the added 'return' changes where the code goes");
    EXPECT_EQ(refusal_of(" for (;;) {\n+break;\n g();\n }"),
              "4: the added 'break' changes where the code goes");
    EXPECT_EQ(refusal_of(" {\n+int a = 1;\n g(a);\n }"),
              "4: the added 'a' would hide the one that the code below it uses");
}

TEST(Patch, VariableCrossesBetweenAdditionsOnlyIfStatic) {
    EXPECT_EQ(anchors_in("+int i;\n g();\n+for (i = 0; i < 2; i++) { p(i); break; }\n h();"), "4");
    EXPECT_EQ(anchors_in("+static int n;\n g();\n+p(n++);\n h();"), "file; 4");
    EXPECT_EQ(refusal_of("+long t = now();\n g();\n+p(now() - t);\n h();"),
              "5: 't' would carry a value here from the statements added on line 3");
}

TEST(Patch, AnyTextIsComparedOrRefused) {
    for_all([] {
        std::string body = " ;";
        for (u64 lines = Choices::below(12); lines > 0; lines--)
            body += fmt::format(
                "\n{}{}{}", " +-" [Choices::below(3)],
                std::array { "", "if (a)", "else ", "do ", "#if", "int " }[Choices::below(6)],
                Choices::text("a;{}():=\"/*"));
        try {
            return anchors_in(body).size() < 10000;
        } catch (const Error& error) {
            return !error.diagnostic.notes.empty();
        }
    });
}

TEST(Diff, FileMayBeEitherVersionAndHaveMoved) {
    const FilePatch patch = parse_patch("p", "Subject\r\n--- a/f.c\t2026\r\n+++ b/f.c\r\n@@ -1,3 "
                                             "+1,4 @@ f\r\n a\r\n\r\n+new\r\n b\r\n-- \r\n2.39\r\n")
                                .at(0);
    EXPECT_EQ(patch.old_path, "a/f.c");
    for (const Lines& text : {Lines{"top", "a", "", "b"}, Lines{"top", "a", "", "new", "b"}}) {
        EXPECT_EQ(both_versions(patch, "f.c", text).before, (Lines{"top", "a", "", "b"}));
        EXPECT_EQ(both_versions(patch, "f.c", text).after, (Lines{"top", "a", "", "new", "b"}));
    }
    EXPECT_EQ(failure_of([&] { both_versions(patch, "f.c", {"a", "", "c"}); }).message,
              "this hunk is against other source: line 3 of f.c is not 'b'");
    EXPECT_EQ(failure_of([] {
                  parse_patch("p", "--- a/f.c\n+++ b/f.c\n@@ -1 +1,2 @@\n a\n+b\n+c\n");
              }).message,
              "this line is outside its hunk");
}

} // namespace
} // namespace probec::testing
