#pragma once

#include "commands/trace/bpf/shared.h"
#include "commands/trace/call_table.h"

namespace probec {

// One copy of what an argument points at.
struct CallPiece {
    u16 argument = 0;
    bool on_exit = false;
    std::optional<std::string> bytes; // nothing where the memory could not be read
};

// All that is known of one call so far.
struct Call {
    const CallSignature* signature = nullptr;
    CallValues values{};
    std::vector<CallPiece> pieces;
    std::optional<i64> result;
    u64 duration = 0;

    [[nodiscard]] bool failed() const;
};

// A pointer whose memory was not copied is shown as an address. Strings in a vector such as argv
// are cut to `string_bytes`.
Value::Members decode_call_arguments(const Call& call, u64 string_bytes);
// "ret", and where they apply "errno", "duration" and "abi".
Value::Members decode_call_result(const Call& call);

} // namespace probec
