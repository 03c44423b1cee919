// Says in terms of the source why a traced call gave its result. It is the entry point of paths/.
#pragma once

#include "common/model/traced_step.h"
#include "probes/paths/causes.h"
#include "probes/sites/function_index.h"
#include "probes/symbolize/symbolizer.h"

namespace probec {

struct TestedVariable {
    std::string name;
    ValueTypePtr type;
    std::optional<u64> value;
};

// One function of a chain, which may be an inlined one.
struct ChainStep {
    enum class Role : u8 {
        Passes, // its callee's result on
        Makes,  // `value`
        Reads,  // `value` from memory, or computes it
        Tests,  // it was inlined into the test of the step before
    };

    std::string function;
    std::string module;
    std::string file;
    u64 line = 0;
    bool is_inlined = false;
    Role role = Role::Passes;
    u64 value = 0;
    bool is_sure = true; // that the result came through this function
    bool is_line_sure = true;
    u64 test_line = 0;
    std::map<u64, std::string> source; // of the test and of `line`
    std::vector<TestedVariable> variables;
    std::optional<u64> hit; // the number of the probe's hit at the test
};

struct Explanation {
    std::vector<ChainStep> chain;
    size_t origin = 0;             // the step at which an error was first made
    std::vector<ChainStep> others; // the origins of the other chains that fit
    std::vector<ChainStep> parting;
};

struct RecordedCall {
    std::vector<TracedStep> steps; // from a little before the call
    u64 began = 0;
    u64 result = 0;                    // sign-extended
    u64 result_register = 0;           // for a function
    std::string symbol;                // of the function; empty for a system call
    std::map<u64, u64> user_registers; // see CauseSearch
};

class Explainer {
public:
    explicit Explainer(Resolver& resolver);

    // The run-time addresses of the instructions whose hits are among the steps.
    void set_probed(const std::vector<u64>& addresses);
    // `success` is a call to compare with, or null. The chain is empty if the call was not traced.
    // If `tests` is not null, it gets the sites that would settle the answer and read the
    // variables.
    Explanation explain(const RecordedCall& call, const RecordedCall* success,
                        std::vector<Site>* tests);
    void forget_modules() { symbolizer_.forget_modules(); }

private:
    void find_unloaded_module(const RecordedCall& call);
    CallTree tree_of(const RecordedCall& call);
    CauseSearch search_in(const CallTree& tree, const RecordedCall& call);

    Catalog& catalog_;
    TaskTable no_tasks_;
    Symbolizer symbolizer_;
    MachineCodes codes_;
    FunctionIndex functions_;
    std::vector<LinkedAddress> probed_;
};

// The name of the hidden argument of those sites that is 1 if the test's condition holds.
constexpr const char* outcome_argument = "%outcome";

} // namespace probec
