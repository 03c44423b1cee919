// What C names mean at a point. probes/ answers from the debug info, and the compiler asks while it
// parses the body of a PROBE.
#pragma once

#include "common/model/type.h"

#include <map>
#include <set>

namespace probec {

struct Meaning {
    enum class Kind : u8 { Unknown, Variable, Function, TypeName, Enumerator, Ambiguous };
    Kind kind = Kind::Unknown;
    const Type* type = nullptr;
    u64 value = 0;       // of an enumerator
    std::string problem; // why the name is ambiguous
};

class PointScope {
public:
    PointScope() = default;
    PointScope(const PointScope&) = delete;
    PointScope& operator=(const PointScope&) = delete;
    virtual ~PointScope() = default;

    // Takes an identifier that is not in `locals`, or a tag with its keyword, as in "struct file".
    virtual Meaning find(const std::string& name) = 0;
    // The members that C can name, in order of offset. Those of C++ base classes are among them.
    virtual std::vector<Member> members(const Type& record) = 0;

    std::map<std::string, const Type*> locals; // parameters, locals, $retval and $duration
    std::set<std::string> functions;           // those that the point's sites are in
    std::set<std::string> build_ids;           // of the binaries that the types come from
    bool has_sites = true;                     // false for BEGIN, END and intervals
    bool is_in_program = false;
};

} // namespace probec
