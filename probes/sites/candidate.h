// Chooses the addresses for a call or a line, so that each execution fires once.
//
// Optimised code has no instruction that is "the start of a call". GCC leaves markers in the line
// table instead, and these are reliable in themselves, but not always as addresses:
//
//  - A marker is copied with its code, while DWARF names only one copy as the call's entry. The
//    line table has the others.
//  - A marker at the end of one branch shares its address with the place where the branches meet.
//    DWARF cannot say which it is, so the control flow is read from the machine code.
//  - Half of a function that GCC split is described as a second call of it.
//
// Where the evidence is short of a promise, the candidate carries a doubt. Clang leaves no markers,
// so its optimised lines and inlined calls always do.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// A site before its arguments are located. It lives no longer than its function.
struct Candidate {
    enum class Kind : u8 {
        Entry,         // the first instruction of an out-of-line function
        AfterPrologue, // stands in for the entry of an unoptimised one
        InlinedEntry,
        Statement,
        Instruction,
    };
    Kind kind = Kind::Entry;
    const Function* function = nullptr; // null where there is no DWARF
    size_t instance = 0;
    Position position;
    std::string name;
    std::string file;
    u64 line = 0;
    Reason doubt;
    Reason skipped;
};

// Where a call of `instance` begins: none if it is not a call, several if it was copied.
std::vector<Candidate> entry_candidates(const Function& function, size_t instance);
Candidate instruction_candidate(const Function& function, u64 address);

// Where control arrives at a line, in every instance that has it. `files` are the unit's numbers
// for the line's file.
std::vector<Candidate> line_candidates(const Function& function, const std::vector<u32>& files,
                                       u64 line);
// The unit's numbers for the file that declares `instance`.
std::vector<u32> files_of(const Function& function, size_t instance);
// The lines of those files that begin a statement in `function`, in order.
std::vector<u64> statement_lines(const Function& function, const std::vector<u32>& files);

// Whether a marker at `address` surely stands for every arrival there. `belongs` says whether an
// instruction is part of what the marker begins.
bool marker_owns_address(const Function& function, u64 address,
                         const std::function<bool(u64)>& belongs);

} // namespace probec
