// Reads an oops, a warning or a stack trace as people paste it: with timestamps and syslog's
// prefixes, quoted in a mail, or with its lines wrapped.
#pragma once

#include "common/arch/arch.h"

#include <map>

namespace probec {

struct OopsFrame {
    std::string symbol;
    u64 offset = 0;
    u64 size = 0;
    std::string module;
    bool is_reliable = true;      // it has no '?'
    bool is_exact = false;        // the instruction that trapped, and not a return address
    std::map<u32, u64> registers; // there, by DWARF number
};

struct Oops {
    std::string release; // empty if it is not named
    std::vector<OopsFrame> frames;
};

Oops parse_oops(std::string_view text, const Arch& arch);

} // namespace probec
