#pragma once

#include "common/base/ints.h"

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace probec {

struct Parameter {
    enum class Kind : u8 { Integer, Bool, Pointer, Other };
    std::string name;
    std::string type;
    Kind kind = Kind::Integer;
    u64 size = 8;
    bool is_signed = false;
};

// How to call a handler.
struct Signature {
    // The parameters after `ctx` and `err`. Without BTF they are unknown, and three are passed.
    std::vector<Parameter> parameters;
    bool known = false;
    bool takes_block = false;    // called as (ctx, err, const u64 *arguments)
    u64 result_size = 4;         // 0 for void
    size_t fixed_parameters = 2; // how many of `ctx` and `err` it declares
    bool may_tail_call = false;
    bool uses_context = false;
    bool only_computes = false; // it calls nothing, and writes only to its stack
    // Set for a PROBE, which is compiled with the types of these builds and is valid for no other.
    std::optional<std::set<std::string>> build_ids;
};

} // namespace probec
