// Finds the statement that makes an error, from the line of the test that led to it. The compiler
// keeps no line for a `return -EINVAL` whose instruction it shares or moves.
#pragma once

#include "probes/sites/function_index.h"

namespace probec {

struct ErrorLine {
    u64 line = 0;
    bool is_certain = false; // it is the only one that the test can have led to
};

// `names` are the ways to spell the value. Nothing without the source, or if the function has none.
std::optional<ErrorLine> error_line(const Function& function, const SourceLevel& test,
                                    const std::vector<std::string>& names);

struct TestText {
    u64 first_line = 0;
    u64 last_line = 0;
    std::vector<std::string> operands; // as in "start" and "vma->vm_flags"
};

// The condition that has this place. Nothing without the source.
std::optional<TestText> test_text(const Function& function, const SourceLevel& test);

} // namespace probec
