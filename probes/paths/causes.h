// Traces a call's result back to the instructions that can have made it.
//
// The instruction that loads an error's number says little: the compiler moves it before the test,
// and shares it among tests. So a cause has the deciding test too, which is the last on the path
// whose other outcome could have led to another result.
#pragma once

#include "probes/paths/path_graph.h"

namespace probec {

struct Test {
    u64 address = 0;         // of the branch or the conditional move
    u64 compared_at = 0;     // of the comparison
    RegisterFacts registers; // there
    const TracedCall* hit = nullptr;
};

// One function's part in a result.
struct Link {
    enum class Kind : u8 {
        Passed, // it came from the call at `address`
        Made,   // it is a constant there
        Read,   // it was loaded or computed there
        Opaque, // no path is known
    };

    const TracedCall* call = nullptr;
    Kind kind = Kind::Opaque;
    u64 address = 0;
    u64 value = 0; // sign-extended
    std::optional<Test> test;
    u64 tested_call =
        0; // the address of the call whose result was tested, if the next link is that
    RegisterFacts arguments;  // the registers on entry
    bool is_doubtful = false; // other paths may be missing
};

// From the outermost call inwards. It goes on after a constant if the test was of a callee's error,
// or of its false or null result.
using Cause = std::vector<Link>;

struct CauseSearch {
    MachineCodes& codes;
    const CallTree& tree;
    std::vector<LinkedAddress> probed;
    // For a system call: what its wrapper reads, by the offset in struct pt_regs.
    std::map<u64, u64> user_registers;
    // Whether to look into a function that was not traced.
    std::function<bool(LinkedAddress)> has_source;
};

// The state before the root of the tree, and the register that points at the user's registers.
std::pair<MachineState, std::optional<u32>> state_before(const CauseSearch& search);

class CauseFinder {
public:
    explicit CauseFinder(const CauseSearch& search) : search_(search) {}

    // Each way in which the root can have come to return `value`. There is at least one. They refer
    // to this object.
    std::vector<Cause> causes(u64 value);

private:
    struct Question;
    struct Answers {
        std::vector<Cause> causes;
        // Values that nothing suggests to be errors, such as a count. They count if there is no
        // other.
        std::vector<Cause> unlikely;
        std::set<u32> parameters; // the registers in which the caller may have passed the value
    };
    class InCall;

    Answers answer(const Question& question);
    const TracedCall& untraced(LinkedAddress function, bool made_no_calls);

    const CauseSearch& search_;
    std::map<u64, PathFinder> finders_; // by the value
    std::deque<TracedCall> untraced_;
    std::map<std::pair<const PathGraph*, bool>, Answers> answers_; // by Question::is_stored too
};

Test test_at(const PathGraph& graph, size_t node);
bool is_error(u64 value);

} // namespace probec
