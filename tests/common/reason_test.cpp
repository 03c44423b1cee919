#include "common/model/reason.h"

#include <gtest/gtest.h>

namespace probec::testing {
namespace {

TEST(Reason, EachIsFoundAgainByItsTextAndByItsName) {
    for (u8 code = 1; code < Reason::Other; code++) {
        const Reason reason(static_cast<Reason::Code>(code), "one", "two");
        EXPECT_EQ(reason_from_text(reason.text()).text(), reason.text());
        EXPECT_EQ(reason_from_name(reason.name(), reason.details, "").code, code);
        if (code != Reason::TypeError) { // its text is all detail
            EXPECT_EQ(reason_from_text(reason.text()).code, code) << reason.text();
        }
    }
}

TEST(Reason, OneFromALaterReleaseKeepsItsText) {
    const Reason later = reason_from_name("not_invented_yet", {}, "some new cause");
    EXPECT_EQ(later.name() + ": " + later.text(), "other: some new cause");
}

} // namespace
} // namespace probec::testing
