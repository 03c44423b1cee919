#include "common/base/file.h"
#include "common/base/reader.h"
#include "common/base/text.h"
#include "support/property.h"

#include <algorithm>

namespace probec::testing {
namespace {

TEST(Text, EscapesControlsAndInvalidUtf8ButKeepsLetters) {
    EXPECT_EQ(probec::quoted("é\n\x1b\xff\"\\"), R"("é\n\x1b\xff\"\\")");
    EXPECT_EQ(printable("\xc2\x9b\xc0\xaf\xed\xa0\x80"), R"(\xc2\x9b\xc0\xaf\xed\xa0\x80)");
    EXPECT_EQ(valid_utf8("a\n\xe2\x82"), "a\n\\xe2\\x82");
}

TEST(Text, PrintableTextHasNoControlsAndIsValid) {
    for_all([] {
        const std::string shown = printable(Choices::text(""));
        return valid_utf8(shown) == shown &&
               std::ranges::none_of(bytes_of(shown), [](u8 c) { return c < 0x20 || c == 0x7f; });
    });
}

TEST(Text, SuggestsOnlyNearNames) {
    EXPECT_EQ(suggest("polcy", {"pid", "policy", "param"}), "did you mean 'policy'?");
    EXPECT_EQ(suggest("priority", {"sched_priority", "flags"}), "did you mean 'sched_priority'?");
    EXPECT_EQ(suggest("zebra", {"pid", "policy"}), "");
}

TEST(Text, PathsMatchInWholeComponents) {
    EXPECT_TRUE(path_ends_with("/src/fs/open.c", "./fs/open.c"));
    EXPECT_FALSE(path_ends_with("/src/sysfs/open.c", "fs/open.c"));
}

// The examples of section 7.6 of the DWARF 5 standard.
TEST(Reader, ReadsVariableLengthNumbers) {
    Reader reader(bytes_of("\xb9\x64\x7e\x81\x7f"), "numbers");
    EXPECT_EQ(reader.uleb(), 12857U);
    EXPECT_EQ(reader.sleb(), -2);
    EXPECT_EQ(reader.sleb(), -127);
    EXPECT_EQ(failure_of([&] { reader.byte(); }).message,
              "numbers is damaged or cut short at byte 5");
}

TEST(Diagnostic, CaretLinesUpPastTabs) {
    Diagnostic diagnostic = diagnose("bad", "fix it");
    diagnostic.position = SourcePosition{"a.c", 4, 4, 3, "\tx yyy"};
    EXPECT_EQ(render(diagnostic, "error"), "a.c:4:4: error: bad\n"
                                           "    4 |         x yyy\n"
                                           "      |           ^~~\n"
                                           "note: fix it\n");
}

TEST(File, EndlessInputIsRefusedAtTheLimit) {
    EXPECT_EQ(failure_of([] { read_file("/dev/zero", 1 << 20); }).message,
              "'/dev/zero' is larger than the limit of 1 MiB");
}

} // namespace
} // namespace probec::testing
