#pragma once

#include "common/base/ints.h"

#include <string>
#include <string_view>
#include <vector>

namespace probec {

// Why a value is unavailable, or a site is skipped or unsure. reasons.def lists and words them.
struct Reason {
    enum Code : u8 {
        None,
#define REASON(name, ...) name,
#include "common/model/reasons.def"
#undef REASON
        Other, // a stored reason that this release does not know; the detail is its text
    };

    Reason(Code own = None) : code(own) {}
    template <typename... Details>
    Reason(Code own, const Details&... all) : code(own), details{std::string(all)...} {}

    explicit operator bool() const { return code != None; }
    bool operator==(Code other) const { return code == other; }

    // Both are empty for None.
    [[nodiscard]] std::string text() const;
    [[nodiscard]] std::string name() const; // stable, as in "optimised_out"

    Code code;
    bool is_partial = false; // only part of the value is affected
    std::vector<std::string> details;
};

// Recovers a reason from its text, which is all that recordings and older objects store.
Reason reason_from_text(std::string_view text);
// Recovers a reason from its name(). If this release does not know the name, `text` is kept.
Reason reason_from_name(std::string_view name, std::vector<std::string> details,
                        std::string_view text);

} // namespace probec
