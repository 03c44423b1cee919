// Which macros a line of a compilation unit sees.
//
// Clang's preprocessor would need the unit's compiler flags, which the debug info lacks, and takes
// a tenth of a second for each unit of a kernel. So this follows only the directives, and takes
// both branches of a conditional that the flags could decide. A name may then have several
// meanings.
#pragma once

#include "probes/names/directives.h"
#include "probes/sites/function.h"

namespace probec {

struct LineMacros {
    MacroScope scope;
    bool is_complete = false; // or an #include before the line was not found
    std::string_view text;    // of the line's file, unless that is newer than the code
};

class UnitMacros {
public:
    // `directories` gives the kernel's include paths.
    explicit UnitMacros(std::function<std::vector<std::string>()> directories);
    UnitMacros(const UnitMacros&) = delete;
    UnitMacros& operator=(const UnitMacros&) = delete;
    ~UnitMacros();

    // For a line of the file that declares `subprogram`. Nothing if the unit is not seen to include
    // that. It is valid until this is asked about another unit.
    std::optional<LineMacros> at(const Function& function, Die subprogram, u64 line);

private:
    class History;

    Lazy<std::vector<std::string>> directories_;
    DirectiveFiles files_;
    std::set<std::string> pasted_;
    const void* unit_ = nullptr; // whose history is kept
    std::unique_ptr<History> history_;
};

} // namespace probec
